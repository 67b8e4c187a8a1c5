dist_man_MANS = \
	man/slice-convert.1 \
	man/slice-diff.1 \
	man/slice-extract.1 \
	man/slice-inspect.1 \
	man/slice-merge.1 \
	man/tensorslice.3
