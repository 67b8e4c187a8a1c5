dist_doc_DATA =
dist_doc_DATA += docs/formats.md
dist_doc_DATA += docs/arrays.md
dist_doc_DATA += docs/recipes.md
dist_doc_DATA += docs/writing.md
TESTS += tests/docs/recipes.sh
EXTRA_DIST += tests/docs/recipes.sh tests/docs/transcript.sh
