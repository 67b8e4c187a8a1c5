# Built by scripts/bench. Its baselines call ISA-L themselves.
EXTRA_PROGRAMS += bench/driver
bench_driver_SOURCES = \
	bench/baseline.c \
	bench/driver.c \
	bench/driver.h \
	bench/generate.c \
	bench/latency.c \
	bench/library.c
bench_driver_LDADD = libtensorslice.la $(ISAL_LIBS) $(ZLIB_LIBS)
bench_driver_LDFLAGS = -no-install

CLEANFILES += bench/driver
EXTRA_DIST += \
	bench/cases.py \
	bench/chunked.py \
	bench/computing.py \
	bench/contenders.py \
	bench/dcp.py \
	bench/earlier.py \
	bench/growth.py \
	bench/inputs.py \
	bench/keras_gguf.py \
	bench/latency.py \
	bench/measure.py \
	bench/package.py \
	bench/peers \
	bench/remote.py \
	bench/pytorch.py \
	bench/porting.py \
	bench/report.py \
	bench/run.py \
	bench/sparse_jobs.py \
	bench/survey.py
