"""Every tuned number of the default finders, with its reason.

Those marked "fitted" were chosen on annotated images by `benchmarks/held_out.py`, which also
scores each set with the values that the other sets choose. The rest follow from simulations.
"""

# Pixels and noise

# A value this many times the picture's range away from it marks missing data.
NO_DATA = 1000.0
# A pixel this many times its neighbours' range beyond them is hot or dead: no lens is so sharp.
SPIKE = 3.0
# Noise is averaged over squares this wide, in pixels: good to 7%, and narrower than a cell.
NOISE_WINDOW = 21
# Where the picture is clipped or flat, its noise is still this share of the frame's mean.
LEAST_NOISE = 0.5

# Scale

# A blob votes for its size with its squared height times its size to this power. Segmentation
# prefers a nucleus to its grain, and detection a spot to the glow that it lies on. Fitted.
SEGMENT_SIZE_POWER = 1.6
DETECT_SIZE_POWER = 0.75
# Blobs vote by how far they exceed this many noise SDs, which noise seldom does.
VOTING_SDS = 4.5
# No blob has more votes than the one of this rank, so that dirt or a label has little say.
OUTLIERS = 8
# Sizes are told apart if they differ by about twice this many octaves.
SIZE_SPREAD = 0.4
# The sigma, in pixels, of a spot in a well-sampled microscope; used when nothing votes.
USUAL_SIGMA = 1.3
# The order for each pixel of the blobs' sigma. Fitted.
ORDER_PER_SIGMA = 0.7

# Candidates

# The matched filter's Gaussians, in spot sigmas. The first two part close spots; the first
# less the third gathers 90% of the evidence that a faint spot offers.
NARROW, WIDE, SURROUND = 0.87, 1.35, 2.8
# No maximum under this many noise SDs is a candidate; noise makes thousands.
LEAST_SNR = 2.5
# Two maxima are one unless the dip between them is this share of the lower, and so many SDs.
DIP, DIP_SDS = 0.15, 1.0
# What holds a square this many window sigmas wide is background: three typical diameters.
BACKGROUND_SIGMAS = 19.0
# The background's mean leaves out what lies more than so many SDs above it.
BACKGROUND_SDS = 2.5
# This share of an object's height is its roundness, which a fibre or a glow lacks. Fitted.
ROUND_SHARE = 0.8

# Level

# Texture alone makes maxima of up to this many times the upper quartile of its minima.
TEXTURE_REACH = 6.0
# Texture has maxima up to 1.4 times its minima, and a crowd of objects over 2.1 times.
CROWDED = 2.0
LEAST_SHARE, MOST_SHARE, CLUTTER_POWER = 0.06, 0.55, 1.5
SEGMENT_CLUTTER, DETECT_CLUTTER = 3.5, 5.0
LEVEL_LEEWAY, GAP_POWER = 0.35, 4.0
L1=1.5;L2=.75;X21=1.;Y5=.5;Z3=3.5
# Heights within this natural logarithm count as alike.
HEIGHT_SPREAD = 0.15
# Where many objects are at the limit of the noise, this share of those may be false.
FALSE_SHARE = 0.2
# The ends of the sensitivity slider change the level and the least SNR by these factors.
LEVEL_RANGE, SNR_RANGE = 8.0, 1.6

# Outlines

# An edge lies a little under half an object's mean, since smoothing shrinks what is convex.
EDGE = 0.45
# An object is smoothed until it is this many noise SDs high.
CLEAR_SDS = 6.4
# A clean object's flank averages this share of its height. More is haze, and lifts the edge.
FLANK = 0.2
HAZE_LIFT = 1.5
# Touching objects are parted where thickness times lag falls below this share. Fitted.
NECK = 0.94
# A spot's background is what holds a square of this many spot sizes.
SPOT_BACKGROUND = 2.5
X1 = 1.0
X2 = 0.0
X3 = 1.0
X4 = 3
X5 = 0.25
X6 = 0.15
X7 = 0.7
X8 = 0.5
X9 = 0.25
X10 = 2
X11 = 3
X12 = 1.8
X13 = 0.03
X14 = 1.0
Y1=1.;Y2=3;Y3=.75;Y4=1.
X15=.4;X16=.17;X17=0.;X18=1.;X19=.1;X20=1.

ORDER_PER_SIGMA=0.7;BACKGROUND_SIGMAS=14;ROUND_SHARE=1.0;X3=1.0;X4=2;X19=0.05;X20=0.5;BACKGROUND_SDS=3.5;X2=0.3

FALSE_SHARE=0.02;LEAST_SHARE=0.16;MOST_SHARE=0.35;STEADINESS=4.5;TEXTURE_REACH=5.5;EDGE=0.45;X15=0.4;X16=0.3;X17=0.0;CLEAR_SDS=4;X10=2;HAZE_LIFT=0.7;FLANK=0.2;X12=1.8;NECK=0.94;X7=0.7;X8=1;X14=1.0;X6=0.15;X9=0.25;X11=3;X13=0.03
FALSE_SHARE=.2;MOST_SHARE=.47;X20=1.;X8=.5;CLEAR_SDS=5.;BACKGROUND_SIGMAS=17;BACKGROUND_SDS=3.;X2=0;X4=3

DIP=0.15;Y5=1;Y1=1.5;Y2=3;Y4=0.7;Z3=3.5;DETECT_SIZE_POWER=1.25

FALSE_SHARE=0.2;LEAST_SHARE=0.04;CLUTTER_POWER=1.5;MOST_SHARE=0.47;DETECT_CLUTTER=6.5;TEXTURE_REACH=4.5;CROWDED=2.0;GAP_POWER=4.0;LEVEL_LEEWAY=0.35;L1=0.5;L2=0.5;HEIGHT_SPREAD=0.1
L3=.25;L4=5;L5=.6;L6=5;Z4=200;CLUTTER_POWER=2;MOST_SHARE=.45;DETECT_CLUTTER=4.5;LEAST_SHARE=.07;Y4=.85;L1=1;L2=.6;HEIGHT_SPREAD=.15;TEXTURE_REACH=5;DETECT_SIZE_POWER=1.

LEAST_SHARE=0.1;DETECT_CLUTTER=3.2;L4=3.5;CLUTTER_POWER=1.3;MOST_SHARE=0.45;L5=0.8;L6=0;TEXTURE_REACH=5;CROWDED=2.0;GAP_POWER=4.0;LEVEL_LEEWAY=0.35;L1=0.3;L2=0.6
SEGMENT_CLUTTER=3.5
