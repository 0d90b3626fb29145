# SPDX-License-Identifier: GPL-2.0 OR BSD-3-Clause
"""The benchmark: cli plans and reports, session measures."""
