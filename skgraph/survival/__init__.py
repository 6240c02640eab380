"""Risk at a horizon, censoring weights, scorers and the splitter."""
