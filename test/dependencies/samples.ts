const json = (value: unknown) => JSON.stringify(value, null, 2);
const tarball = (name: string, file = name) => `https://registry.invalid/${name}/-/${file}.tgz`;
const pypi = 'source = { registry = "https://registry.invalid/simple" }';

/** Synthetic lock files: a label, a path, the text, and `name version [dev|prod]` for what must be found in it. */
export const SAMPLES: [string, string, string, string[]][] = [
  ["pnpm with no packages", "pnpm-lock.yaml", "lockfileVersion: 5.3\npackages:\n", []],
  [
    "npm 2 and 3",
    "package-lock.json",
    json({
      packages: {
        "": { name: "shop", version: "1.0.0" },
        "node_modules/@s/a": { version: "1.0.0", resolved: tarball("a"), dev: true },
        "node_modules/alias": { name: "real", version: "2.0.0" },
        "node_modules/b": { version: "3.0.0", dev: true },
        "node_modules/alias/node_modules/b": { version: "3.0.0" },
        "node_modules/forked": { version: "1.0.0", resolved: "git+ssh://git@host.invalid/x.git#abc" },
        "node_modules/own": { resolved: "packages/own", link: true },
        "packages/own": { name: "own", version: "1.0.0" },
      },
    }),
    ["@s/a 1.0.0 dev", "real 2.0.0 prod", "b 3.0.0 prod"],
  ],
  [
    "npm 1",
    "web/npm-shrinkwrap.json",
    json({
      dependencies: {
        a: { version: "1.0.0", dependencies: { b: { version: "2.0.0", dev: true } } },
        alias: { version: "npm:@s/real@2.0.0" },
        own: { version: "file:../own" },
      },
    }),
    ["a 1.0.0 prod", "b 2.0.0 dev", "@s/real 2.0.0 prod"],
  ],
  [
    "yarn 1",
    "yarn.lock",
    `# yarn lockfile v1

"@s/a@^1.0.0", "@s/a@^1.1.0":
  version "1.2.0"
  resolved "${tarball("a")}#abc"
  dependencies:
    version "^9.0.0"

"alias@npm:real@^2":
  version "2.0.0"

forked@user/forked:
  version "1.0.0"

"own@file:../own":
  version "1.0.0"
`,
    ["@s/a 1.2.0", "real 2.0.0"],
  ],
  [
    "yarn 1 with aliases",
    "yarn.lock",
    [
      ['"args@npm:tiny-argv"', "1.0.0"],
      ['"bare@npm:@sc/real"', "2.0.0"],
      ['"@my/own@npm:@sc/other@^3"', "3.0.0"],
      ['"zip@npm:7zip"', "4.0.0"],
      ['asked@^1.0.0, "asked@npm:forced@5"', "5.0.0"],
      ['"same@npm:^6"', "6.0.0"],
      [`"direct@${tarball("@sc/packed", "packed-7.0.0")}"`, "7.0.0", tarball("@sc/packed", "packed-7.0.0")],
    ]
      .map(([heading, version, url = tarball("a")]) => `${heading}:\n  version "${version}"\n  resolved "${url}#abc"\n`)
      .join("\n"),
    [
      "tiny-argv 1.0.0",
      "@sc/real 2.0.0",
      "@sc/other 3.0.0",
      "7zip 4.0.0",
      "forced 5.0.0",
      "same 6.0.0",
      "@sc/packed 7.0.0",
    ],
  ],
  [
    "bun",
    "bun.lock",
    `{
  "lockfileVersion": 1,
  "workspaces": {
    "": {
      "dependencies": {
        "args": "npm:tiny-argv",
      },
    },
  },
  "packages": {
    "args": ["tiny-argv@1.2.8", "", { "dependencies": { "@s/a": "^2" } }, "sha512-x"],

    "forked": ["forked@github:user/forked#abc", {}, "abc"],

    "own": ["own@file:own", {}],

    "ui": ["ui@workspace:packages/ui"],

    "args/@s/a": ["@s/a@2.0.0", "", {}, "sha512-x"],
  }
}
`,
    ["tiny-argv 1.2.8", "@s/a 2.0.0"],
  ],
  [
    "yarn berry",
    "yarn.lock",
    `__metadata:
  version: 8

"@s/a@npm:^1.0.0":
  version: 1.2.0
  resolution: "@s/a@npm:1.2.0"

"shop@workspace:.":
  version: 0.0.0-use.local
  resolution: "shop@workspace:."
`,
    ["@s/a 1.2.0"],
  ],
  [
    "pnpm 5",
    "pnpm-lock.yaml",
    `lockfileVersion: 5.4
packages:
  /@s/a/1.0.0_b@2.0.0:
    dev: true
  /b_c/2.0.0:
    dev: false
  github.com/user/forked/abc:
    dev: false
`,
    ["@s/a 1.0.0 dev", "b_c 2.0.0 prod"],
  ],
  [
    "pnpm 6",
    "pnpm-lock.yaml",
    `lockfileVersion: '6.0'
packages:
  /@s/a@1.0.0-rc.1(b@2.0.0):
    dev: true
`,
    ["@s/a 1.0.0-rc.1 dev"],
  ],
  [
    "pnpm 9",
    "pnpm-lock.yaml",
    `lockfileVersion: '9.0'
importers:
  .:
    dependencies:
      '@s/a': {specifier: ^1, version: 1.0.0(b@2.0.0)}
    devDependencies:
      tool: {specifier: ^3, version: 3.0.0}
packages:
  '@s/a@1.0.0':
    resolution: {integrity: x}
  b@2.0.0:
    resolution: {integrity: x}
  own@file:own:
    resolution: {directory: own, type: directory}
  tool@3.0.0:
    resolution: {integrity: x}
snapshots:
  '@s/a@1.0.0(b@2.0.0)':
    dependencies: {alias: b@2.0.0}
  b@2.0.0: {}
  tool@3.0.0: {}
`,
    ["@s/a 1.0.0 prod", "b 2.0.0 prod", "tool 3.0.0 dev"],
  ],
  [
    "Cargo",
    "Cargo.lock",
    `[[package]]
name = "a"
version = "1.0.10"
source = "registry+https://github.com/rust-lang/crates.io-index"

[[package]]
name = "a"
version = "1.0.1"
source = "sparse+https://index.crates.io/"

[[package]]
name = "forked"
version = "1.0.0"
source = "git+https://host.invalid/forked#abc"

[[package]]
name = "own"
version = "1.0.0"
`,
    ["a 1.0.10", "a 1.0.1"],
  ],
  [
    "Go",
    "go.mod",
    `module example.com/shop
go 1.22
require example.com/a v1.0.0
require (
\texample.com/b/v2 v2.1.0 // indirect
\texample.com/own v0.0.0
\texample.com/old v1.0.0
)
exclude example.com/c v1.0.0
replace example.com/own => ./own
replace (
\texample.com/old v1.0.0 => example.com/new v1.5.0
)
`,
    ["example.com/a 1.0.0", "example.com/b/v2 2.1.0", "example.com/new 1.5.0"],
  ],
  [
    "Poetry",
    "poetry.lock",
    `[[package]]
name = "Zope.Interface"
version = "5.0"
groups = ["main", "dev"]

[[package]]
name = "tool"
version = "1.0"
category = "dev"

[[package]]
name = "forked"
version = "1.0"
source = { type = "git" }
`,
    ["zope-interface 5.0 prod", "tool 1.0 dev"],
  ],
  [
    "uv",
    "uv.lock",
    `[[package]]
name = "shop"
source = { editable = "." }
dependencies = [{ name = "a" }]
dev-dependencies = { dev = [{ name = "tool" }] }

[[package]]
name = "a"
version = "1.0"
${pypi}

[[package]]
name = "tool"
version = "2.0"
${pypi}
`,
    ["a 1.0 prod", "tool 2.0 dev"],
  ],
  [
    "Pipenv",
    "Pipfile.lock",
    json({
      _meta: { "pipfile-spec": 6 },
      default: { a: { version: "==1.0" }, own: { path: "." } },
      develop: { a: { version: "==1.0" }, tool: { version: "==2.0" } },
    }),
    ["a 1.0 prod", "tool 2.0 dev"],
  ],
  [
    "pip",
    "requirements.txt",
    `# old==0.1
-r base.txt
Py_YAML[extra] == 5.3 ; python_version > "3"
b==2.0 \\
    --hash=sha256:abc
loose>=1.0
wild==1.*
-e git+https://host.invalid/x#egg=x
`,
    ["py-yaml 5.3", "b 2.0"],
  ],
  ["pip, for development", "requirements/dev.txt", "tool==1.0\n", ["tool 1.0 dev"]],
  [
    "Bundler",
    "Gemfile.lock",
    `PATH
  specs:
    own (1.0.0)

GEM
  specs:
    a (1.13.0-arm64-darwin)
      b (1.0)
    a (1.13.0-x86_64-linux)

DEPENDENCIES
  a
`,
    ["a 1.13.0"],
  ],
  [
    "Composer",
    "composer.lock",
    json({
      packages: [
        { name: "v/a", version: "v1.0.0", dist: { type: "zip" } },
        { name: "v/branch", version: "dev-main", dist: { type: "zip" } },
        { name: "v/own", version: "1.0.0", dist: { type: "path" } },
      ],
      "packages-dev": [{ name: "v/tool", version: "2.0.0", dist: { type: "zip" } }],
    }),
    ["v/a 1.0.0 prod", "v/tool 2.0.0 dev"],
  ],
];
