#!/bin/sh
# Every command in the README prints what is shown.
exec sh "$TSL_SOURCE_DIR/tests/docs/transcript.sh" "$TSL_SOURCE_DIR/README.md"
