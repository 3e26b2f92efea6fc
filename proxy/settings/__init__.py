"""The settings, combos and filters in force."""
