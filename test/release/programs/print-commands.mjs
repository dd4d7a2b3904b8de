/** Prints the tree of commands that a build's entry point gives to commander, instead of running one. */
import { createRequire } from 'node:module';
import { pathToFileURL } from 'node:url';

const main = process.argv[2];
const { Command } = createRequire(main)('commander');

/** Null where there is nothing, so that a new default or restriction shows as a change. */
function describeValue({ required, optional, variadic, mandatory, defaultValue, argChoices, envVar }) {
  const choices = argChoices ? Object.fromEntries(argChoices.map((choice) => [choice, true])) : null;
  return { required, optional, variadic, mandatory, choices, defaultValue: defaultValue ?? null, envVar };
}

function describeCommand(command) {
  const flags = command.options.flatMap((option) =>
    [option.long, option.short].filter(Boolean).map((flag) => [flag, { name: option.long, ...describeValue(option) }]),
  );
  const commands = command.commands.flatMap((each) =>
    [each.name(), ...each.aliases()].map((name) => [name, describeCommand(each)]),
  );
  return {
    arguments: { ...command.registeredArguments.map(describeValue) },
    requiredArguments: command.registeredArguments.filter((argument) => argument.required).length,
    mandatoryFlags: command.options.flatMap((option) => (option.mandatory ? option.long : [])).toSorted(),
    flags: Object.fromEntries(flags),
    commands: Object.fromEntries(commands),
  };
}

Command.prototype.parseAsync = async function printCommands() {
  console.log(JSON.stringify(describeCommand(this)));
};

await import(pathToFileURL(main));
