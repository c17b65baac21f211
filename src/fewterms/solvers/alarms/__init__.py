"""Alarms from the residuals of relations between sensors."""
