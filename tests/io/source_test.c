#include <stdio.h>
#include <unistd.h>

#include "support/reading.h"
#include "support/watched_storage.h"

Test(source, short_and_interrupted_reads_are_tried_again)
{
    watched w;
    watch(&w);
    w.stutters = true;
    tsl_reader *reader =
        open_noting(tensorflow_path("v1_partitioned"), OPEN_OPTIONS(.storage = &w.storage));
    expect_counting(reader, "pinwheel", NULL);
    expect_counting(reader, "words", NULL);
    tsl_reader_free(reader);
    cr_assert_eq(w.open_files, 0);
}

Test(source, only_so_many_files_stay_open)
{
    for (int most = -1; most <= 1; most += 2) {
        watched w;
        watch(&w);
        tsl_reader *reader =
            open_noting(tensorflow_path("v2_sharded"),
                        OPEN_OPTIONS(.storage = &w.storage, .max_open_files = most));
        expect_counting(reader, "rows", NULL);
        cr_assert_eq(w.open_files, most > 0);
        cr_assert_leq(w.most_open_files, 1 + (most > 0));
        tsl_reader_free(reader);
    }
}

Test(source, a_file_cut_while_it_is_open_is_an_error)
{
    tsl_reader *reader = open_noting(copy_tensorflow_files("v2_basic"), NULL);
    cr_assert_eq(truncate(scratch_path("v2_basic.data-00000-of-00001"), 10), 0);
    FAILS(try_read_index(reader, "matrix", NULL, NULL), TSL_ERR_CORRUPT,
          "cut short while it was open");
    tsl_reader_free(reader);
}

Test(source, a_file_replaced_between_reads_is_an_error)
{
    const char *data = scratch_path("v2_basic.data-00000-of-00001");
    tsl_reader *reader =
        open_noting(copy_tensorflow_files("v2_basic"), OPEN_OPTIONS(.max_open_files = -1));
    copy_file(data, scratch_path("newer"));
    cr_assert_eq(rename(scratch_path("newer"), data), 0);
    FAILS(try_read_index(reader, "matrix", NULL, NULL), TSL_ERR_IO, "has changed");
    remove(data);
    FAILS(try_read_index(reader, "matrix", NULL, NULL), TSL_ERR_IO, "open again");
    tsl_reader_free(reader);
}

Test(source, a_storage_that_cannot_list_still_opens_what_is_named)
{
    watched w;
    watch(&w);
    w.storage.list = NULL;
    tsl_reader *reader = open_noting(tensorflow_path("v1_sharded-?????"
                                                     "-of-00003"),
                                     OPEN_OPTIONS(.storage = &w.storage));
    expect_counting(reader, "rows", NULL);
    tsl_reader_free(reader);
    FAILS(try_open_noting(tensorflow_path("."), OPEN_OPTIONS(.storage = &w.storage), &reader),
          TSL_ERR_NOT_FOUND, "no list()");
    w.storage.read = NULL;
    FAILS(try_open_noting("x", OPEN_OPTIONS(.storage = &w.storage), &reader), TSL_ERR_ARGUMENT,
          "needs open, read");
}

Test(source, files_in_memory_form_folders)
{
    tsl_memory_file files[] = {
        {"run/m.index", NULL, 0}, {"run/m.data-00000-of-00001", NULL, 0}, {"run/logs/a", "", 0}};
    files[0].data = load_file(tensorflow_path("v2_basic.index"), &files[0].size);
    files[1].data = load_file(tensorflow_path("v2_basic.data-00000-of-00001"), &files[1].size);
    static const char *const paths[] = {"run/m", "run", "run/", "run/m.index"};
    tsl_reader *reader;
    for (size_t i = 0; i < COUNT_OF(paths); i++) {
        OK(tsl_reader_open_memory(files, 3, paths[i], NULL, &reader, &why));
        expect_counting(reader, "cube", "1:, ::2");
        expect_counting(reader, "words", NULL);
        tsl_reader_free(reader);
    }
    FAILS(tsl_reader_open_memory(files, 3, "ru", NULL, &reader, &why), TSL_ERR_NOT_FOUND,
          "ru.index");
    free((void *)files[0].data);
    free((void *)files[1].data);
}
