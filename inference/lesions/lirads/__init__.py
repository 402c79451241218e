"""The LI-RADS v2018 rules, which turn a lesion's size and features into a category."""
