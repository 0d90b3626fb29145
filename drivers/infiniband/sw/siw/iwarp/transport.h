/* SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause */
#ifndef SIW_IWARP_TRANSPORT_H
#define SIW_IWARP_TRANSPORT_H

#include "siw.h"

extern const struct siw_transport siw_iwarp;

int siw_iwarp_init(void);
void siw_iwarp_exit(void);

#endif /* SIW_IWARP_TRANSPORT_H */
