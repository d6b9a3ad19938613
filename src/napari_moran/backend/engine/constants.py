"""Every tuned number of the default finders, with its reason.

Those marked "fitted" were chosen on annotated images. `benchmarks/held_out.py` scores each set
with the values that the other sets choose. The rest follow from simulations with a known truth.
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
# So many of a frame's brightest blobs may be dirt or lettering, and count as the next one does.
OUTLIERS = 8

# Scale

# A blob votes for its size with its squared height times its size to this power, so that
# segmentation prefers a nucleus to its grain. Fitted.
SIZE_POWER = 1.75
# To detection, a blob whose sigma passes this many pixels is more likely the glow under spots.
GLOW_SIGMA = 2.8
# Blobs vote by how far they exceed this many noise SDs, which noise seldom does.
VOTING_SDS = 4.5
# Votes are spread over this many octaves, about the error of one blob's size.
SIZE_SPREAD = 0.4
# The sigma, in pixels, of a spot in a well-sampled microscope; it wins when nothing votes.
USUAL_SIGMA = 1.3
# The order for each pixel of the blobs' sigma: a fifth of their diameter. Fitted.
ORDER_PER_SIGMA = 0.58

# Candidates

# The matched filter's Gaussians, in spot sigmas. The first less the second parts close spots;
# the first less the third gathers nine tenths of the evidence that a faint spot offers.
NARROW, WIDE, SURROUND = 0.87, 1.35, 2.8
# No maximum under this many noise SDs is a candidate; noise makes thousands.
LEAST_SNR = 2.5
# Two spots are one unless the response dips by this share between them, as it does not along
# a spot that moved during the exposure.
DIP = 0.2
# What holds a square this many times the order wide is background: three typical diameters.
BACKGROUND_ORDERS = 15.0
# The background's mean leaves out what lies more than so many noise SDs above it.
BACKGROUND_SDS = 3.6
# Roundness is seen at this many window sigmas and twice that, where specks are gone. Fitted.
ROUND_SIGMAS = 1.75
# Roundness at one sigma counts by this share, to keep a small object among large ones. Fitted.
SPECK_SHARE = 0.2

# Level

# Texture alone makes maxima of up to this many times the upper quartile of its minima. Fitted.
TEXTURE_REACH = 5.0
# Simulated textures have maxima under 1.7 times their minima, and crowds of spots over 2.3.
CROWDED = 2.0
# The ordinary maximum is the one that is passed once in so many squares of the filter's sigma,
# and clutter ends at so many times its height. Fitted.
SEGMENT_AREA, SEGMENT_CLUTTER = 370.0, 2.6
DETECT_AREA, DETECT_CLUTTER = 115.0, 3.6
# The level is expected between these shares of the typical object's height. Fitted.
LEAST_SHARE, MOST_SHARE = 0.02, 0.46
# Bright spots have rings and ghosts, so at least this share is expected for them. Fitted.
SPOT_SHARE = 0.2
# Clutter grows at least so many times as the level is halved; a range of objects, less. Fitted.
GROWTH = 1.47
# The level may move about this far, as a natural logarithm, to a gap among the heights.
LEVEL_LEEWAY = 0.3
# A level is weighted by the depth of its gap to this power. Fitted.
GAP_POWER = 3.5
# Where many objects are at the limit of the noise, this share of those may be false.
FALSE_SHARE = 0.2
# The ends of the sensitivity slider change the level by this, and the least SNR by its 4th root.
LEVEL_RANGE = 8.0

# Outlines

# An edge lies a little under half an object's mean, since smoothing shrinks what is convex.
EDGE = 0.45
# Nothing is drawn where the lag is under this share of an object's own, lest it flood the haze.
FLANK = 0.17
# An object is smoothed until it is this many noise SDs high.
CLEAR_SDS = 4.2
# In a volume, this many times the difference from the slices around is added, or objects grow
# ghosts along z.
DEFOCUS = 2.0
# Outlines are evened out over this many window sigmas.
EVENING = 0.45
# Touching objects are two where the lag, or thickness times lag, falls below this share. Fitted.
NECK = 0.93
# A spot reaches at most this many spot sizes, and what holds a square so wide is its background.
SPOT_REACH = 2.5
