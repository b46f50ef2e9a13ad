/* Short forms of the examples. */
#include <criterion/criterion.h>
#include <stdio.h>
#include <string.h>

#include "tests/ext/run/workspace.h"
#include "tests/support/program.h"

TestSuite(sequence_examples, .init = enter_workspace, .fini = leave_workspace);

Test(sequence_examples, the_lstm_tells_waves_apart) {
    const program_result *run = RUN_PROGRAM("examples/lstm_classifier", "4");
    cr_assert_eq(run->status, 0);
    cr_expect_gt(last_number_after(run, "accuracy "), 0.9, "%s", run->output);
}

/* A letter alone does not tell what follows it here, so the model must attend. */
Test(sequence_examples, the_transformer_learns_a_phrase_and_recites_it) {
#define PHRASE "to be or not to be "
    char text[100 * sizeof PHRASE] = "";
    for (size_t i = 0; i < 100; i++)
        memcpy(text + i * strlen(PHRASE), PHRASE, sizeof PHRASE);
    write_file("phrase.txt", text);
    const char *config = PHOT_SOURCE_DIR "/examples/transformer.yaml";
    const program_result *run =
        RUN_PROGRAM("phot", "train", config, "-o", "run", "--set", "data.train.text=phrase.txt",
                    "--set", "train.batch_size=4");
    cr_assert_eq(run->status, 0);
    run = RUN_PROGRAM("examples/generate", "run/checkpoint.h5", "to be or", "68");
    cr_assert_eq(run->status, 0);
    cr_expect_str_eq(run->output, PHRASE PHRASE PHRASE PHRASE "\n");
}

Test(sequence_examples, the_workloads_train) {
    const program_result *run =
        RUN_PROGRAM("phot-bench", "--seconds", "0", "--batch", "1", "lstm", "gpt");
    cr_assert_eq(run->status, 0);
    cr_expect_gt(last_number_after(run, "\"loss\": "), 0);
}
