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
SIZE_POWER = 1.85
# A large blob with less of an edge than this may be haze. A disc has 0.33, and a Gaussian
# 0.18 or 0.09, seen one octave finer or two.
STEEP = 0.24, 0.19
# To detection, a blob whose sigma passes this many pixels is more likely the glow under spots.
GLOW_SIGMA = 2.8
# Blobs vote by how far they exceed this many noise SDs, which noise seldom does.
VOTING_SDS = 4.5
# Votes are spread over this many octaves, about the error of one blob's size.
SIZE_SPREAD = 0.4
# The sigma, in pixels, of a spot in a well-sampled microscope; it wins when nothing votes.
USUAL_SIGMA = 1.3
# The order plus 1 is this many times the blobs' sigma to this power: about a fifth of their
# diameter, and less for large ones, which have small ones beside them. The factor is fitted.
ORDER_PER_SIGMA, ORDER_POWER = 1.23, 0.765

# Candidates

# The matched filter's Gaussians, in spot sigmas. The first less the second parts close spots;
# the first less the third gathers nine tenths of the evidence that a faint spot offers.
NARROW, WIDE, SURROUND = 0.87, 1.35, 2.8
# No maximum under this many noise SDs is a candidate; noise makes thousands.
LEAST_SNR = 2.5
# Two spots are one unless the response dips by this share between them, as it does not along
# an oblong one.
DIP = 0.2
# In a movie, a ridge up to so many spot sigmas long is a spot that moved, and no fibre.
LONGEST_SMEAR = 18.0
# What holds a square or disc so many times the order wide is background: four typical diameters.
BACKGROUND_ORDERS = 20.0
# The background's mean leaves out what lies more than so many noise SDs above it.
BACKGROUND_SDS = 2.8
# Roundness is seen at this many window sigmas and twice that, where specks are gone. Fitted.
ROUND_SIGMAS = 1.75
# Roundness at one sigma may be a speck's, and at the widest a glow's; so much counts. Fitted.
OFF_SIZE = 0.55
# So much of a wider mean is taken off, to give an object on a flank its own maximum.
UNSHARP = 0.65
# Maxima lie on one plateau if the saddle between them has this share of the higher. Fitted.
PLATEAU = 0.55

# Level

# Texture alone makes maxima of up to this many of its SDs, as its tails are long. Fitted.
TEXTURE_REACH = 7.44
# A texture is coarser than the filter if it has fewer maxima and minima than this in a square of
# the filter's sigma. White noise has 0.14.
COARSE = 0.06
# Simulated textures have maxima under 1.7 times their minima, and crowds of spots over 2.3.
CROWDED = 2.0
# The histogram's bend is its logarithm smoothed over the second of these widths, less that over
# the first, in natural logarithms of the height. Levels are weighted by it to a power. Fitted.
BEND_NARROW, BEND_WIDE, BEND_POWER = 0.26, 0.49, 5.7
# Beforehand, the level is expected at this share of the typical height. The lag's heights
# vary more, since they depend on an object's size. Fitted.
SEGMENT_SHARE, DETECT_SHARE = 0.022, 0.08
# For objects that are all alike, segmentation's share is higher by this natural logarithm. Fitted.
ALIKENESS = 1.75
# The share grows with the top height over the typical one, to this power. Fitted.
TOWERING = 1.6
# That expectation is good to about this natural logarithm. Fitted.
LEVEL_LEEWAY = 1.07
# Maxima are a crowd if there is one in so many squares of the filter's sigma. A level is less
# likely, to this power, the greater the crowd that it lets through. Fitted.
CROWD_AREA, CROWD_POWER = 110.0, 4.1
# In a field full of objects the level is expected lower, by this natural logarithm. Fitted.
FULL = 3.8
# A level is unlikely under this share of the texture's reach (segmentation), or under so many
# noise SDs (detection), where the least SNR decides anyway. Fitted.
NEAR_TEXTURE, NEAR_NOISE = 0.43, 7.7
# A dim image holds objects if it has so many times more candidates of that height than the
# bright images; grain varies less, even with the haze's noise.
DIM_GROUP = 4.0
# Where many objects are at the limit of the noise, this share of those may be false.
FALSE_SHARE = 0.2
# The ends of the sensitivity slider change the level by this, and the least SNR by its 4th root.
LEVEL_RANGE = 8.0

# Outlines

# An edge lies a little under half an object's mean, since smoothing shrinks what is convex.
EDGE = 0.44
# Nothing is drawn where the lag is under this share of an object's own, lest it flood the haze.
FLANK = 0.08
# Haze beside an object lifts its edge by so many times as much. Fitted.
HAZE_GAIN = 1.25
# An object so many noise SDs high is drawn half on the lag, and half on the sharp picture.
CLEAR_SDS = 8.0
# In a volume, this many times the difference from the slices around is added, or objects grow
# ghosts along z.
DEFOCUS = 2.0
# In window sigmas: the sharp picture's blur, and how far outlines are then evened out.
SHARP, EVENING = 0.13, 0.37
# Touching objects are two where thickness times lag falls below this share. Fitted.
NECK = 0.9
# Objects near the pixels' size are peaks, with no edge or neck of their own, and blur evens them
# out. So both shares are higher by this over the window's squared sigma. Fitted.
PEAKED = 0.09
# A spot reaches at most this many spot sizes, and what holds a square so wide is its background.
SPOT_REACH = 2.5
