#include "convert/share.h"

#include <stdlib.h>
#include <string.h>

#include "common/options.h"
#include "common/process.h"

/* MPI comes first, since mpirun inside a Slurm job passes on Slurm's figures for the whole job. */
static const struct {
    const char *rank;
    const char *size;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"SLURM_PROCID", "SLURM_NTASKS"},
};

static job_share parse_numbers(const char *index_name, const char *index, const char *count_name,
                               const char *count)
{
    int64_t shares = cli_parse_integer(count_name, count, 1, INT32_MAX);
    return (job_share){(size_t)cli_parse_integer(index_name, index, 0, shares - 1), (size_t)shares};
}

static job_share ask_launcher(void)
{
    for (size_t i = 0; i < CLI_COUNT(launchers); i++) {
        const char *rank = getenv(launchers[i].rank);
        const char *size = getenv(launchers[i].size);
        if (rank && size)
            return parse_numbers(launchers[i].rank, rank, launchers[i].size, size);
    }
    cli_fail_usage("--part=auto finds no rank from MPI or Slurm; start it with mpirun or srun, or "
                   "give --part=I/N");
}

job_share share_parse(const char *text)
{
    if (strcmp(text, "auto") == 0)
        return ask_launcher();
    const char *slash = strchr(text, '/');
    if (!slash)
        cli_fail_usage("--part takes I/N, such as 0/4, or auto, not '%s'", text);
    char *index = cli_copy(text, (size_t)(slash - text));
    job_share share = parse_numbers("the I of --part=I/N", index, "the N of --part=I/N", slash + 1);
    free(index);
    return share;
}
