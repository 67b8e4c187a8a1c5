#include "codec/crc.h"

#include "support/support.h"

Test(crc, the_published_check_values_hold)
{
    cr_assert_eq(tsli_crc32c(0, "123456789", 9), 0xe3069283);
    cr_assert_eq(tsli_crc(TSLI_CRC32_ZIP, 0, "123456789", 9), 0xcbf43926);
    cr_assert_eq(tsli_crc_mask(0xe3069283), 0xc78ab0e5);
    cr_assert_eq(tsli_crc_unmask(0xc78ab0e5), 0xe3069283);
}

Test(crc, the_portable_path_running_values_and_combining_all_agree)
{
    uint64_t random = 1;
    uint8_t bytes[5000];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (uint8_t)random_bits(&random);
    for (int round = 0; round < 200; round++) {
        const tsli_crc_kind kind = round % 2 ? TSLI_CRC32C : TSLI_CRC32_ZIP;
        const size_t size = (size_t)random_below(&random, sizeof bytes);
        const size_t cut = (size_t)random_below(&random, (int64_t)size + 1);
        const uint32_t whole = tsli_crc(kind, 0, bytes, size);
        const uint32_t head = tsli_crc(kind, 0, bytes, cut);
        cr_assert_eq(tsli_crc(kind, head, bytes + cut, size - cut), whole);
        cr_assert_eq(
            tsli_crc_combine(kind, head, tsli_crc(kind, 0, bytes + cut, size - cut), size - cut),
            whole);
        if (kind == TSLI_CRC32C)
            cr_assert_eq(tsli_crc32c_portable(head, bytes + cut, size - cut), whole);
    }
}
