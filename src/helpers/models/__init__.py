"""Forecasting models. Import each from its own module, so that only the frameworks in use are loaded."""
