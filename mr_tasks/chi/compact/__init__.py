"""A rule base of a few short rules, whose weights are fitted together (after CFM-BD and RuleFit)."""
