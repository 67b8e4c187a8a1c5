/* Transposes a matrix in memory with SSE2, which every x86-64 processor has. Wider vectors would
 * not help, since the speed of memory is the limit. */
#include "slice/flip.h"

#include <string.h>

#include "base/checked.h"
#include "base/vector.h"

#ifdef TSLI_AVX

#define ALWAYS_INLINE static inline __attribute__((always_inline))

enum { VECTOR_BYTES = 16, LINE_BYTES = 64, TILE_BYTES = 128 };

int64_t tsli_flip_multiple(size_t width)
{
    return width < VECTOR_BYTES && VECTOR_BYTES % width == 0 ? VECTOR_BYTES / (int64_t)width : 0;
}

ALWAYS_INLINE void interleave(__m128i a, __m128i b, int64_t width, __m128i *out)
{
    if (width == 1) {
        out[0] = _mm_unpacklo_epi8(a, b);
        out[1] = _mm_unpackhi_epi8(a, b);
    } else if (width == 2) {
        out[0] = _mm_unpacklo_epi16(a, b);
        out[1] = _mm_unpackhi_epi16(a, b);
    } else if (width == 4) {
        out[0] = _mm_unpacklo_epi32(a, b);
        out[1] = _mm_unpackhi_epi32(a, b);
    } else {
        out[0] = _mm_unpacklo_epi64(a, b);
        out[1] = _mm_unpackhi_epi64(a, b);
    }
}

/* Interleaving the two halves of N vectors, log2(N) times over, transposes them. */
ALWAYS_INLINE void flip_square(char *to, const char *from, int64_t from_stride, int64_t width)
{
    const int64_t side = VECTOR_BYTES / width;
    __m128i rows[VECTOR_BYTES];
    __m128i mixed[VECTOR_BYTES];
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        rows[i] = _mm_loadu_si128((const __m128i_u *)(from + i * from_stride));
#pragma GCC unroll 4
    for (int64_t round = 1; round < side; round *= 2) {
#pragma GCC unroll 8
        for (int64_t i = 0; i < side / 2; i++)
            interleave(rows[i], rows[i + side / 2], width, &mixed[2 * i]);
#pragma GCC unroll 16
        for (int64_t i = 0; i < side; i++)
            rows[i] = mixed[i];
    }
#pragma GCC unroll 16
    for (int64_t i = 0; i < side; i++)
        _mm_storeu_si128((__m128i_u *)(to + i * TILE_BYTES), rows[i]);
}

/* A tile takes a little from each of more rows than the processor can follow by itself. */
ALWAYS_INLINE void prefetch_tile(const char *corner, int64_t stride, int64_t height)
{
    for (int64_t i = 0; i < height; i++)
        for (int64_t at = 0; at < TILE_BYTES; at += LINE_BYTES)
            _mm_prefetch(corner + i * stride + at, _MM_HINT_T1);
}

/*
 * Rows that lie a power of two apart compete for a few places in the cache. So a tile goes through
 * a small buffer, and each line of either side is used up at once.
 */
ALWAYS_INLINE void flip_tiles(char *to, int64_t to_stride, const char *from, int64_t from_stride,
                              int64_t rows, int64_t columns, int64_t width)
{
    const int64_t side = TILE_BYTES / width;
    const int64_t square = VECTOR_BYTES / width;
    _Alignas(64) char tile[TILE_BYTES * TILE_BYTES];
    for (int64_t top = 0; top < rows; top += side) {
        const int64_t height = TSLI_MIN(side, rows - top);
        for (int64_t left = 0; left < columns; left += side) {
            const int64_t breadth = TSLI_MIN(side, columns - left);
            const char *corner = from + top * from_stride + left * width;
            if (left + side < columns)
                prefetch_tile(corner + TILE_BYTES, from_stride, height);
            for (int64_t i = 0; i < height; i += square)
                for (int64_t j = 0; j < breadth; j += square)
                    flip_square(tile + j * TILE_BYTES + i * width,
                                corner + i * from_stride + j * width, from_stride, width);
            for (int64_t j = 0; j < breadth; j++) {
                char *row = to + (left + j) * to_stride + top * width;
                if (height == side)
                    memcpy(row, tile + j * TILE_BYTES, TILE_BYTES);
                else
                    memcpy(row, tile + j * TILE_BYTES, (size_t)(height * width));
            }
        }
    }
}

void tsli_flip(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t rows,
               int64_t columns, size_t width)
{
    switch (width) {
    case 1:
        flip_tiles(to, to_stride, from, from_stride, rows, columns, 1);
        break;
    case 2:
        flip_tiles(to, to_stride, from, from_stride, rows, columns, 2);
        break;
    case 4:
        flip_tiles(to, to_stride, from, from_stride, rows, columns, 4);
        break;
    default:
        flip_tiles(to, to_stride, from, from_stride, rows, columns, 8);
    }
}

#else

int64_t tsli_flip_multiple(size_t width)
{
    (void)width;
    return 0;
}

void tsli_flip(char *to, int64_t to_stride, const char *from, int64_t from_stride, int64_t rows,
               int64_t columns, size_t width)
{
    (void)to, (void)to_stride, (void)from, (void)from_stride, (void)rows, (void)columns,
        (void)width;
}

#endif
