/* The man page, in roff, from the tables that the commands parse their options by. */
#include "cli/command.h"

/* A minus that is not escaped becomes a hyphen, and a quote a curly one: neither can be pasted. */
static void print_text(const char *text) {
    fputs("\\&", stdout);
    for (const char *c = text; *c; c++) {
        if (*c == '-')
            fputs("\\-", stdout);
        else if (*c == '\\')
            fputs("\\e", stdout);
        else if (*c == '\'')
            fputs("\\(aq", stdout);
        else
            putchar(*c);
    }
}

static void print_between(const char *before, const char *text, const char *after) {
    fputs(before, stdout);
    print_text(text);
    fputs(after, stdout);
}

static void print_option(const rf_option *option) {
    puts(".TP");
    if (option->letter)
        printf("\\fB\\-%c\\fR, ", option->letter);
    print_between("\\fB\\-\\-", option->name, "\\fR");
    if (option->value)
        print_between(" \\fI", option->value, "\\fR");
    print_between("\n", option->help, "\n");
    if (!option->flag_only)
        print_between("(", rf_option_terms_of(option).text, ")\n");
}

static void print_command(const rf_command *command) {
    printf(".SS reelfarm %s%s%s\n", command->name, *command->operands ? " " : "",
           command->operands);
    print_between("", command->summary, "\n");
    for (const rf_option *const *table = command->options; *table; table++)
        for (const rf_option *option = *table; option->name; option++)
            print_option(option);
    printf(".PP\nExample:\n.B reelfarm %s\n", command->name);
    print_between("\\fB", command->example, "\\fR\n");
}

static bool run(const rf_args *args, rf_error *err) {
    (void)args, (void)err;
    puts(".TH REELFARM 1 \"\" \"reelfarm " RF_VERSION "\" \"User Commands\"\n"
         ".nh\n"
         ".ad l\n"
         ".SH NAME\n"
         "reelfarm \\- turn prompts into videos, on this machine or on a farm of GPUs\n"
         ".SH SYNOPSIS\n"
         "\\fBreelfarm\\fR \\fICOMMAND\\fR [\\fIOPTIONS\\fR]\n"
         ".SH DESCRIPTION\n"
         "Results go to standard output; progress and errors go to standard error.\n"
         "A setting is a flag or the variable that is named with it, and the flag wins.\n"
         "Every command takes \\fB\\-\\-help\\fR.\n"
         ".SH COMMANDS");
    for (const rf_command *const *command = rf_commands; *command; command++)
        print_command(*command);
    puts(".SH EXIT STATUS\n"
         ".TP\n0\nSuccess.\n"
         ".TP\n2\nA usage error or a refused request.\n"
         ".TP\n1\nAnything else, such as a failed job or a service that is away.");
    return true;
}

const rf_command rf_manual_command = {
    .name = "manual",
    .operands = "",
    .summary = "Print the man page.",
    .example = "| man -l -",
    .options = (const rf_option *const[]){NULL},
    .run = run,
};
