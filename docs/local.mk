dist_doc_DATA = \
	README.md \
	docs/architecture.md \
	docs/arrays.md \
	docs/c.md \
	docs/concepts.md \
	docs/concepts.svg \
	docs/formats.md \
	docs/performance.md \
	docs/performance.svg \
	docs/porting.md \
	docs/python.md \
	docs/pytorch.md \
	docs/reading.md \
	docs/recipes.md \
	docs/remote.md \
	docs/training.md \
	docs/upgrading.md \
	docs/writing.md \
	docs/zarr.md

# The installed guides lie in one folder with the README and the examples, so their links change.
# CONTRIBUTING.md is about the source tree, and is not installed.
install-data-hook:
	cd "$(DESTDIR)$(docdir)" && for page in $(dist_doc_DATA); do \
		case $$page in *.md) sed -i -E \
			-e 's|\]\((\.\./)?lib/tensorslice|]($(includedir)/tensorslice|g' \
			-e 's|\[([^]]*)\]\((\.\./)?CONTRIBUTING\.md[^)]*\)|\1 (in the source tree)|g' \
			-e 's,\]\((\.\./|docs/),](,g' "$${page#docs/}" || exit;; \
		esac; \
	done

TESTS += tests/docs/concepts.sh tests/docs/links.sh tests/docs/readme.sh tests/docs/recipes.sh
EXTRA_DIST += CONTRIBUTING.md tests/docs/concepts.sh tests/docs/links.sh tests/docs/readme.sh \
	tests/docs/recipes.sh tests/docs/transcript.sh
