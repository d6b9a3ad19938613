"""The sizes from which an image is analysed in chunks."""

# A plane or volume of more pixels is cut into chunks of up to `CHUNK_PIXELS`, halo included.
LARGEST_FRAME, CHUNK_PIXELS = 128_000_000, 16_000_000
# The labels of a stack of more pixels go to disk as they are found.
LARGEST_STACK = 512_000_000
# What analysing and storing a frame in memory takes at most, and what each further frame adds.
BYTES_PER_PIXEL, BYTES_PER_STORED_PIXEL = 64, 10
# The noise is measured on so many parts of a frame, of about this many pixels.
SAMPLES, SAMPLE_PIXELS = 7, 2048**2
# A chunk of a plane that is so many halos wide loses little to overlap; a wider one takes memory.
_HALOS = 14


def chunk_pixels(halo: tuple[int, ...]) -> int:
    """Return the size of chunks with this halo."""
    enough = (_HALOS * halo[-1]) ** 2 if len(halo) == 2 else CHUNK_PIXELS
    return min(max(enough, CHUNK_PIXELS // 4), CHUNK_PIXELS)
