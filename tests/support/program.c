#include "tests/support/program.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

const program_result *run_program(const char *const *arguments) {
    static program_result result;
    result = (program_result){.status = -1};
    char path[1024];
    snprintf(path, sizeof path, "%s/bin/%s", PHOT_BINARY_DIR, arguments[0]);
    FILE *output = tmpfile();
    if (!output)
        return &result;
    pid_t child = fork();
    if (child == 0) {
        dup2(fileno(output), STDOUT_FILENO);
        execv(path, (char *const *)arguments);
        _exit(127);
    }
    int status;
    if (child > 0 && waitpid(child, &status, 0) == child && WIFEXITED(status))
        result.status = WEXITSTATUS(status);
    if (fseek(output, 1 - (long)sizeof result.output, SEEK_END) != 0)
        rewind(output);
    result.output[fread(result.output, 1, sizeof result.output - 1, output)] = '\0';
    fclose(output);
    return &result;
}

double first_number_after(const program_result *result, const char *label) {
    const char *found = strstr(result->output, label);
    return found ? strtod(found + strlen(label), NULL) : NAN;
}

double last_number_after(const program_result *result, const char *label) {
    double number = NAN;
    for (const char *at = result->output; (at = strstr(at, label)) != NULL; at++)
        number = strtod(at + strlen(label), NULL);
    return number;
}
