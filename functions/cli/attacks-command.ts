export { addAttacksCommand } from "./attacks.ts";
