#include <fcntl.h>
#include <unistd.h>

#include "support/reading.h"

Test(plain, scattered_rows_are_right_when_they_must_come_from_the_disk)
{
    const char *path =
        save_counting("table", TSL_FORMAT_TF_V2, TSL_DTYPE_INT32, 2, SHAPE(4096, 256));
    int fd = open(scratch_path("table.data-00000-of-00001"), O_RDONLY | O_CLOEXEC);
    cr_assert(fd >= 0 && fsync(fd) == 0 && posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED) == 0);
    close(fd);
    tsl_reader *reader = open_noting(path, NULL);
    expect_counting(reader, "x", "5::100, 3:200");
    tsl_reader_free(reader);
}
