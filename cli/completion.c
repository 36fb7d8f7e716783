/* Completion for bash, from the tables that the commands parse their options by. */
#include "cli/command.h"

#include <string.h>

/* Where it offers nothing, as for a flag's value, bash offers files. */
static const char logic[] =
    "_reelfarm() {\n"
    "    local word=${COMP_WORDS[COMP_CWORD]} command='' offers=() name i\n"
    "    for ((i = 1; i < COMP_CWORD; i++)); do\n"
    "        [[ $command && ${_reelfarm_flags[$command]} ]] && break\n"
    "        command+=${command:+ }${COMP_WORDS[i]}\n"
    "    done\n"
    "    if [[ $command && ${_reelfarm_flags[$command]} ]]; then\n"
    "        [[ $word == -* ]] && read -ra offers <<<\"${_reelfarm_flags[$command]}\"\n"
    "    else\n"
    "        [[ $command ]] || offers=(--help --version)\n"
    "        for name in \"${!_reelfarm_flags[@]}\"; do\n"
    "            [[ $name == \"${command:+$command }\"* ]] || continue\n"
    "            name=${name#\"${command:+$command }\"}\n"
    "            offers+=(\"${name%% *}\")\n"
    "        done\n"
    "    fi\n"
    "    mapfile -t COMPREPLY < <(compgen -W \"${offers[*]}\" -- \"$word\" | sort -u)\n"
    "}\n"
    "complete -o default -F _reelfarm reelfarm\n";

static void print_flags(const rf_command *command) {
    printf("    ['%s']='--help", command->name);
    for (const rf_option *const *table = command->options; *table; table++)
        for (const rf_option *option = *table; option->name; option++)
            printf(" --%s", option->name);
    puts("'");
}

static bool run(const rf_args *args, rf_error *err) {
    if (args->operands.count && strcmp(args->operands.words[0], "bash") != 0)
        return rf_fail(err, RF_INVALID, "the shell is \"%s\", must be bash",
                       args->operands.words[0]);
    puts("declare -gA _reelfarm_flags=(");
    for (const rf_command *const *command = rf_commands; *command; command++)
        print_flags(*command);
    printf(")\n%s", logic);
    return true;
}

const rf_command rf_completion_command = {
    .name = "completion",
    .operands = "[bash]",
    .most_operands = 1,
    .summary = "Print a script with which bash completes commands and flags.",
    .example = "> ~/.local/share/bash-completion/completions/reelfarm",
    .options = (const rf_option *const[]){NULL},
    .run = run,
};
