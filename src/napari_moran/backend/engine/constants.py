"""Every tuned number of the default finders, with its reason.

Those marked "fitted" were chosen on annotated images, and the cues on simulations too.
`benchmarks/held_out.py` scores each set with the values that the other sets choose. The rest
follow from simulations with a known truth.
"""

from typing import NamedTuple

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
# Detection's size allows for more, as each shows in two octaves. Segmentation's few are nuclei.
OUTLYING_BLOBS = 12
# To the level, aggregates may be as many, within these shares of all clear things.
DIRT = 0.025, 0.2
# They are so many times wider than most, and higher than the rest. Spots among a grain of their
# own size were up to 1.15 times wider.
WIDER, HIGHER = 1.33, 3.0
# Where objects stand clear of the noise, nothing has more say than one so many times their usual
# height. So aggregates count by their number, however bright they are.
CEILING = 2.0

# Scale

# A blob votes for its size with its squared height times its size to this power, so that
# segmentation prefers a nucleus to its grain. Fitted.
SIZE_POWER = 1.85
# A large blob with less of an edge than this may be haze. A disc has 0.33, and a Gaussian
# 0.18 or 0.09, seen one octave finer or two.
STEEP = 0.24, 0.19
# A blob that falls so many times further on one side than on others is a lobe of something larger.
OPEN = 3.0, 5.0
# To segmentation, a lone object may be dirt only beside more than so many blobs of noise or mottle.
LONE_VOTE = 16.0
# A blob is no dirt if far smaller ones cover so much of it. Chromatin covers about 0.3, and a
# nucleus's foci 0.12. Large ones are then less likely cells, and gain the votes of so many more.
FILLED, GRAINY = (0.18, 0.28), 10.0
# A blob is a colony if far smaller ones hold so much of its light. Chromatin holds up to 0.14.
COLONY = 0.15, 0.3
# So many lobes or equal maxima are no accident of one cell, but belong to a crowd of objects.
MANY = 30, 70
# To detection, a blob whose sigma passes this many pixels is more likely the glow under spots.
GLOW_SIGMA = 2.8
# Blobs vote by how far they exceed this many noise SDs, which noise seldom does.
VOTING_SDS = 4.5
# What is twice as high is plain to see.
PLAIN_SDS = 2 * VOTING_SDS
# A tissue's own grain is about so many noise SDs strong. It may be the spots that detection seeks.
TISSUE_STRENGTH = 2.0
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
# A maximum that is sharper than a spot is partly a speck: its height loses this share of its
# middle pixel's excess. Fitted.
SPECK = 0.12
# Two spots are one unless the response dips by this share between them, as it does not along
# an oblong one.
DIP = 0.2
# In a movie, a ridge up to so many spot sigmas long is a spot that moved, and no fibre.
LONGEST_SMEAR = 18.0
# What holds a square or disc so many times the order wide is background: four typical diameters.
BACKGROUND_ORDERS = 20.0
# The background's mean leaves out what lies more than so many noise SDs above it.
BACKGROUND_SDS = 2.8
# A fibre holds a line of the first so many window sigmas, and is straight along the second.
LONG_LINE, SHORT_LINE = 32.0, 10.0
# For its bends and its grain, it is up to so many times as high as those lines reach.
OVER_LONG, OVER_SHORT = 1.6, 1.15
# Fibres are rows of objects from these orders, or if they cover so much of their surroundings.
# Dendrites covered up to 0.41, and a tissue's nuclei from 0.5.
PUNCTA_ORDER, PACKED = (3.0, 4.0), (0.4, 0.5)
# Puncta are more pointed than this: about 0.8, against 0.6 for small nuclei and 0.45 for rods.
POINTED = 0.65, 0.72
# Roundness is seen at this many window sigmas and twice that, where specks are gone. Fitted.
ROUND_SIGMAS = 1.82
# Roundness at one sigma may be a speck's, and at the widest a glow's; so much counts. Fitted.
OFF_SIZE = 0.57
# So much of a wider mean is taken off, to give an object on a flank its own maximum.
UNSHARP = 0.7
# Inside the rim of a glow, a wide mean is low by about its own slope over its sigma. What rises
# less than so many times that is the rim, for segmentation and for detection.
LAG_RIM, SPOT_RIM = 1.5, 0.8
# A spot curves the widest Gaussian's mean by under the first times its rise, per squared sigma.
# The rest is a haze's summit, which curves the second times as much before it is so smoothed.
SPOT_CURVATURE, SUMMIT = 0.035, 2.4
# Maxima lie on one plateau if the saddle between them has this share of the higher. Fitted.
PLATEAU = 0.47

# Level

# A tissue's texture makes maxima of up to this many of its SDs, as its tails are long. Fitted.
TEXTURE_REACH = 7.9
# A texture is coarser than the filter if it has fewer maxima and minima than this in a square of
# the filter's sigma. White noise has 0.14.
COARSE = 0.06
# The glow under a mottle's minima is over this many times their depth. Simulated cells had 12 or
# more, and packed nuclei, cones and particles up to 2.
SHALLOW = 4.0
# Maxima are a mottle from the first to the second of these minima for each, and of these shares
# that are shallow too. A glow's texture counts by such a share of the candidates on it.
MIRRORED, ON_GLOW = (0.25, 0.6), (0.5, 0.8)
# A quarter of a mottle's maxima lie this share of the way from its deep minima to the noise.
SPREAD_BELOW = 0.4
# The highest of a mottle's maxima pass its deep minima by this factor, in height and in SNR.
MOTTLE_HEIGHT, MOTTLE_SNR = 1.8, 1.4
# A mottle that passes this SNR is left to the level, which spares faint spots in less noise.
STRONGEST_MOTTLE = 12.0
# A picture is a haze if a band-pass filter of twice the width sees so many times more of it. Edges
# give 1.5, and blurred nuclei up to 2. Its summits reach so many times the depth of its minima.
SMOOTH, HAZE_REACH = (2.0, 2.4), 3.0
# A soma's or a tissue's grain has up to about the first of these noise SDs. From the second, it
# is a dense crowd, as in a neuropil.
SOMA = 3.0, 5.0
# Simulated textures have maxima under the first times their minima, and crowds over the second.
CROWDED = 1.7, 2.2
# At the objects' own size, a tissue's maxima were up to 1.3 times its minima, and noisy packed
# nuclei's more. The highest of packed objects is under so many times their upper quartile.
EVEN, TOWERING = (1.15, 1.5), (4.0, 7.0)
# No texture's minima are so many times as deep as its maxima are high, times the maxima for each
# minimum. Few may be by chance, so that is lowered by so much over the root of their number.
LOPSIDED, BY_CHANCE = (1.0, 1.15), 5.0
# Maxima are alike, as a crowd's are, if the highest in 32 is under this many times their quartile.
# Blurred sparse photons are a crowd too, and pass for objects from 2.
ALIKE = 1.8
# The histogram of heights is smoothed by this natural logarithm. Fitted.
SMOOTHING = 0.22
# A gap shows in it even when it is smoothed by this.
GAP = 0.3
# A histogram weighs at most as much as one of so many heights. Fitted.
ENOUGH = 600.0
# A tile so many window sigmas wide is empty glass with this share of the usual candidates. So
# wide a tile does not see objects cluster.
TILE, EMPTY = 80.0, 0.15
# A field is full if it has an object in so many squares of the window's sigma. Fitted.
FULL_AREA = 110.0


class Cues(NamedTuple):
    """What makes a level likely. Most are the powers of factors in its weight. All are fitted."""

    span: float  # Within this natural logarithm of it,
    bend: float  # the histogram of all maxima bends.
    few: float  # So few heights hardly shape a histogram.
    counted_at: tuple[float, ...]  # So many spans from it,
    counts: tuple[float, ...]  # many maxima pass (or few, if negative).
    empty: float  # It leaves a few objects.
    share: float  # It is near this share of the typical height,
    leeway: float  # give or take this natural logarithm,
    tails: float  # and falls off to this power beyond.
    crowd: float = 1  # Counts under this are much the same.
    fall: float = 0  # The histogram of the significant maxima has stopped falling.
    full: float = 0  # In a full field, it is lower by this natural logarithm.
    towering: float = 0  # It is higher where a few heights tower over the rest.
    texture: float = 0  # It is well above the texture.


# The lag's heights vary with an object's size, so what tells most is a crowd below the level.
# With more weight on the bend, a crop of one pixel moves some real counts by a third.
SEGMENTATION_CUES = Cues(
    span=1.03, bend=2.78, few=0.69, counted_at=(-1, 0), counts=(10.6, -25.4), crowd=2740,
    empty=2.08, share=0.202, leeway=5.6, tails=6.48, full=6.89, texture=1.24,
)  # fmt: skip
# Spots are alike: nearly all lie between half a span and a whole one above the level.
DETECTION_CUES = Cues(
    span=1.46, bend=14.5, few=37, counted_at=(0, 0.5, 1), counts=(-6.4, 10.9, -5.8), empty=11.2,
    share=0.091, leeway=0.1, tails=2.85, fall=4.1, towering=11.5,
)  # fmt: skip
# Dim images hold objects if they have so many times more candidates of that height than the
# bright images; grain varies less, even with the haze's noise.
DIM_GROUP = 4.0
# Where many objects are at the limit of the noise, this share of those may be false.
FALSE_SHARE = 0.2
# The ends of the sensitivity slider change the level by this, and the least SNR by its 4th root.
LEVEL_RANGE = 8.0

# Outlines

# An edge lies a little under half an object's mean, since smoothing shrinks what is convex. Noise
# lifts it by its SD, up to the second share.
EDGE, NOISY_EDGE = 0.41, 0.45
# Nothing is drawn where the lag is under this share of an object's own, lest it flood the haze.
FLANK = 0.08
# An object so many noise SDs high is drawn half on the lag, and half on the sharp picture.
CLEAR_SDS = 8.0
# In a volume, this many times the difference from the slices around is added, or objects grow
# ghosts along z.
DEFOCUS = 2.0
# In window sigmas: the sharp picture's blur, and how far outlines are then evened out.
SHARP, EVENING = 0.11, 0.37
# Touching objects are two where thickness times lag falls below this share. Fitted.
NECK = 0.9
# A part is a fibre's unless the first share of its lag is round somewhere. With the second share of
# its owner's lag, it is the middle of a rod.
SHAFT, ROD = 0.25, 0.75
# Objects near the pixels' size are peaks, with no edge or neck of their own, and blur evens them
# out. So both shares are higher, by half of this at order 1 and little from order 3. Fitted.
PEAKED = 0.17
# A spot reaches at most this many spot sizes, and what holds a square so wide is its background.
SPOT_REACH = 2.5
