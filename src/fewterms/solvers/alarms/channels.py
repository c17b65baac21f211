"""What is watched of each relation's residual, and the reasons for an alarm.

A channel is an exponential average over about ``span`` rows. The first ones average the residual:
a span of 1 sees spikes, and longer ones see ever smaller shifts. The last averages the residual's
magnitude less its healthy mean, and sees noise.
"""

SPANS = (1.0, 4.0, 16.0, 64.0, 16.0)
N_CHANNELS = len(SPANS)
NOISE_CHANNEL = N_CHANNELS - 1
MIDDLE_CHANNEL = SPANS.index(SPANS[NOISE_CHANNEL])  # the residual itself, over the same span

CAUSES = ("", "spike", "shift", "noise", "stuck", "missing")
SPIKE, SHIFT, NOISE, STUCK, MISSING = range(1, len(CAUSES))
