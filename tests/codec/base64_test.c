#include "codec/base64.h"

#include "base/text.h"
#include "support/support.h"

Test(base64, each_amount_of_padding_is_written_and_read)
{
    const char *const pairs[][2] = {
        {"", ""}, {"t", "dA=="}, {"ts", "dHM="}, {"tsl", "dHNs"}, {"\xfb\xff\xfe!", "+//+IQ=="}};
    tsli_buffer out = {0};
    for (size_t i = 0; i < COUNT_OF(pairs); i++) {
        OK(tsli_base64_encode(tsli_string_of(pairs[i][0]), &out, &why));
        cr_expect(tsli_string_equal(tsli_buffer_string(&out), tsli_string_of(pairs[i][1])));
        OK(tsli_base64_decode(tsli_string_of(pairs[i][1]), &out, &why));
        cr_expect(tsli_string_equal(tsli_buffer_string(&out), tsli_string_of(pairs[i][0])));
    }
    FAILS(tsli_base64_decode(tsli_string_of("dHN"), &out, &why), TSL_ERR_CORRUPT, "cut short");
    FAILS(tsli_base64_decode(tsli_string_of("d=Ns"), &out, &why), TSL_ERR_CORRUPT, "byte 1");
    tsli_buffer_clear(&out);
}
