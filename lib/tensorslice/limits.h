/** @file
 * Every limit on input. What passes one is refused with TSL_ERR_LIMIT, at no more cost than input
 * at the limit, though for the largest limits that can be gigabytes. Sizes and element counts are
 * otherwise bounded only by int64_t.
 *
 * A tensor with too many axes, or a Zarr array that passes a limit, need not spoil its checkpoint.
 * It may be listed as a variant instead, and reading it then fails with TSL_ERR_UNSUPPORTED.
 */
#ifndef TENSORSLICE_LIMITS_H
#define TENSORSLICE_LIMITS_H

/** Axes of a tensor, as in NumPy. It never changes, so it may size your arrays. */
#define TSL_MAX_RANK 64

/* Later releases may raise the rest. */

/** Bytes in a tensor's name. */
#define TSL_MAX_NAME_BYTES 65535
/** Tensors in a checkpoint, and slices of one tensor. A rule also counts those it replaces. */
#define TSL_MAX_TENSORS 50000000
/** Files in a checkpoint. */
#define TSL_MAX_SHARDS 200000
/**
 * Bytes in what is parsed whole, such as a table's index block, an object graph, a pickle or a GGUF
 * header. Also bytes in all the names that such metadata spells out.
 */
#define TSL_MAX_METADATA_BYTES 1073741824
/** Bytes in one text of JSON, such as a safetensors header, an index or Zarr's metadata. */
#define TSL_MAX_JSON_BYTES 100000000
/** Nesting in JSON. */
#define TSL_MAX_JSON_DEPTH 64
/**
 * A Distributed Checkpoint's metadata can use one name or list of chunks many times. What it lists
 * may take this many bytes for each of its own. @since 0.2
 */
#define TSL_MAX_DCP_EXPANSION 256
/** Steps in the nesting of an entry of a Distributed Checkpoint that is copied. @since 0.2 */
#define TSL_MAX_DCP_DEPTH 200
/** Positions that such entries leave empty in their lists. @since 0.2 */
#define TSL_MAX_DCP_LIST_GAPS 1000000
/** Bytes in an .npy header. */
#define TSL_MAX_NPY_HEADER_BYTES 1048576
/**
 * Distinct values in one of PyTorch's pickles, whose bytes count as metadata. Each takes some 100
 * bytes of memory. Also the entries of one container, or of the pickle's stack or memo. @since 0.2
 */
#define TSL_MAX_PICKLE_VALUES 50000000
/** Containers and objects around a tensor in a pickle. @since 0.2 */
#define TSL_MAX_PICKLE_DEPTH 1000
/**
 * A pickle can lead to one value by countless paths, each of which is a name. Naming its tensors
 * may cost this much for each of its bytes. A step toward a tensor costs this much too, and an item
 * that is looked at or a byte of a name costs 1. A pickle counts as 64 KiB at least, and as 64 MiB
 * at most. @since 0.2
 */
#define TSL_MAX_PICKLE_EXPANSION 16
/** Parts in the path of a tensor or a group in an HDF5 file, such as Keras's. @since 0.2 */
#define TSL_MAX_HDF5_DEPTH 256
/** Keys in the metadata of a GGUF file. @since 0.2 */
#define TSL_MAX_GGUF_KEYS 100000
/** Arrays within arrays in that metadata. @since 0.2 */
#define TSL_MAX_GGUF_DEPTH 64
/** Bytes in a `checkpoint` state file. */
#define TSL_MAX_STATE_FILE_BYTES 67108864
/** Values in one JSON file of Zarr's or Orbax's metadata, apart from attributes. @since 0.2 */
#define TSL_MAX_ZARR_JSON_VALUES 4000000
/** Chunks of one Zarr array. @since 0.2 */
#define TSL_MAX_ZARR_CHUNKS 1000000000
/** Chunks in one shard of a Zarr array, whose index is read whole. @since 0.2 */
#define TSL_MAX_ZARR_CHUNKS_PER_SHARD 16777216
/** Parts in the path of an array, or of anything beside one, in a Zarr group. @since 0.2 */
#define TSL_MAX_ZARR_DEPTH 32
/** Items in an Orbax step, with any other files in it that are not Orbax's own. @since 0.2 */
#define TSL_MAX_ORBAX_ITEMS 10000
/** Bytes in the body of a node of Orbax's OCDBT database, compressed or not. @since 0.2 */
#define TSL_MAX_OCDBT_NODE_BYTES 134217728
/** Bytes in a key or a path in such a database. @since 0.2 */
#define TSL_MAX_OCDBT_KEY_BYTES 131072
/** Edges from the root of an object graph to a node, by the shortest path. */
#define TSL_MAX_GRAPH_DEPTH 1000
/** Positions in one id list, or in a hyperslab that is not a plain range. */
#define TSL_MAX_LIST_LENGTH 268435456
/** Bytes in a file that lists ids or keys. @since 0.2 */
#define TSL_MAX_LIST_BYTES 1073741824
/** Positions by which a hyperslab whose runs overlap may outnumber its axis. */
#define TSL_MAX_HYPERSLAB_REPEATS 4194304
/**
 * Transforms that change one tensor's values or pieces, each on top of the last. Renames and
 * selections do not count, N patches in a row count as log2(N), and padding with the mean counts as
 * 30. A read takes up to 20 KiB of stack for each. @since 0.2
 */
#define TSL_MAX_TRANSFORM_DEPTH 256
/** Bytes in one text or file of rules. @since 0.2 */
#define TSL_MAX_RULES_BYTES 16777216
/** Items in all the regular expressions of a list of rules. @since 0.2 */
#define TSL_MAX_RULES_REGEX_ITEMS 4194304
/** Matches of rules that change a shape or a dtype, in one application of a list. @since 0.2 */
#define TSL_MAX_RULES_CHANGES 1000000
/** Such matches that are allowed beyond those, for each tensor. @since 0.2 */
#define TSL_MAX_RULES_CHANGES_PER_TENSOR 8
/**
 * Items in a regular expression, once its counted repeats are written out. A character or a set is
 * one item. A group, a repeat or an alternative adds up to two, and so does the whole. @since 0.2
 */
#define TSL_MAX_REGEX_ITEMS 100000
/** Groups within groups in a regular expression. @since 0.2 */
#define TSL_MAX_REGEX_DEPTH 250
/** Steps in matching one regular expression against one name. @since 0.2 */
#define TSL_MAX_REGEX_STEPS 10000000

#endif
