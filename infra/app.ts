import { App, Stack } from "aws-cdk-lib";
import * as z from "zod";
import { GoblinError } from "../functions/base/errors.ts";
import { Goblin } from "./goblin.ts";

// The app of cdk.json: `npx cdk deploy [-c config=FILE] [-c name=NAME]`, and so on.

const app = new App();
const context = (key: string): string | undefined => z.coerce.string().optional().parse(app.node.tryGetContext(key));
const numberIn = (key: string): number | undefined => (context(key) === undefined ? undefined : Number(context(key)));

try {
  const name = context("name");
  const stack = new Stack(app, name && name !== "goblin" ? `Goblin-${name.replace(/[^\w-]|_/g, "-")}` : "Goblin", {
    description: "Goblin, a scheduled adversary for software projects",
  });
  new Goblin(stack, "Goblin", {
    config: context("config"),
    name,
    email: context("email"),
    startWindowMinutes: numberIn("startWindowMinutes"),
    spendAlarmUsd: numberIn("spendAlarmUsd"),
  });
} catch (error) {
  if (!(error instanceof GoblinError)) throw error;
  console.error(error.message);
  process.exit(2);
}
