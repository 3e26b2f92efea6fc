"""Request records, prices, analytics and logs."""
