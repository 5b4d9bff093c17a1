"""Train and score walking networks for bipeds."""
