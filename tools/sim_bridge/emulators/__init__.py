"""Devices that speak their makers' bytes, with a simulated robot behind them."""
