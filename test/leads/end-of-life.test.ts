import { expect, test } from "vitest";
import { leadsOf, titlesOf } from "./project.ts";

const CI = ".github/workflows/ci.yml";

test.each([
  [".nvmrc", "v16.20.2\r\n", "Node.js 16"],
  ["api/Dockerfile", "FROM --platform=linux/amd64 python:3.8-slim AS base", "Python 3.8"],
  [".ruby-version", "ruby-2.7.8", "Ruby 2.7"],
  [".tool-versions", "golang 1.20.3", "Go 1.20"],
  ["mise.toml", '[tools]\nphp = "7.4"', "PHP 7.4"],
  ["serverless.yml", "provider:\n  runtime: nodejs14.x", "Node.js 14"],
  ["Dockerfile", "FROM mcr.microsoft.com/dotnet/aspnet:6.0", ".NET 6.0"],
])("%s pins a runtime", async (path, text, runtime) => {
  expect(await titlesOf({ [path]: text })).toEqual([`The project is pinned to ${runtime}, past end of life`]);
});

test("a runtime is reported from the day after its end of life", async () => {
  expect(await leadsOf({ ".nvmrc": "22" }, { now: new Date("2027-04-30T23:00:00Z") })).toEqual([]);
  expect(await leadsOf({ ".nvmrc": "22" }, { now: new Date("2027-05-01T00:00:00Z") })).toHaveLength(1);
});

test("every pin of one runtime is in one finding, CI's copy last", async () => {
  const findings = await leadsOf({ [CI]: "node-version: 16", ".nvmrc": "16", Dockerfile: "FROM node:18" });
  expect(findings.map(({ citations }) => citations.map(({ ref }) => ref))).toEqual([[".nvmrc", "Dockerfile", CI]]);
});

test.each([
  ["a lower bound", { "package.json": '{"engines": {"node": ">=14"}}', "go.mod": "go 1.16" }],
  // biome-ignore lint/suspicious/noTemplateCurlyInString: workflow syntax
  ["a test matrix", { [CI]: "node: [16, 24]\nnode-version: ${{ matrix.node }}", ".nvmrc": "16" }],
  ["a CI job's own version", { [CI]: "ruby-version: 2.7\nnode-version: '18.0.0'\nrun: npm test" }],
  [
    "developing on the oldest supported Python",
    { ".python-version": "3.9", "pyproject.toml": 'requires-python = ">=3.9"' },
  ],
  ["a list of versions for pyenv", { ".python-version": "3.8\n3.13" }],
  ["a floating tag or a comment", { Dockerfile: "# FROM node:12\nFROM python:3\nFROM node:lts" }],
  [
    "an example, a test image or a retired file",
    { "examples/a/.nvmrc": "12", "test/Dockerfile": "FROM node:12", "Dockerfile.old": "FROM node:12" },
  ],
])("%s is no lead", async (_, files) => expect(await titlesOf(files)).toEqual([]));
