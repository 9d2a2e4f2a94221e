"""Screening a slope for the sliding and toppling that its joints allow."""
