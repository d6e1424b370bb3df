// Model-labelled. The tellings of a cause share no key and no cited line, so only their words tie them together.

export const FILES = {
  "src/pay.py": [
    "for attempt in range(3):",
    "except requests.ConnectionError:",
    "continue  # try again",
    "return requests.post(GATEWAY, json=body)",
    "response = requests.post(REFUNDS, json=body)",
    "return True  # refunded",
    "log.info(body)",
    "log.setLevel(INFO)",
    "amount = float(price) * 100",
    "cents = int(amount)",
  ].join("\n"),
  "src/seats.py": [
    "left = db.get(sailing)",
    "db.set(sailing, left - n)",
    "if left >= n:",
    "db.delete(booking)",
    "def cancel(db, booking):",
    "def reserve(db, sailing, n):",
  ].join("\n"),
  "ops/backup.sh": ["exit 0", "pg_dump ferry | gzip", "OUT=/backups/ferry.gz", "mv $TMP $OUT"].join("\n"),
};

interface Telling {
  line: number;
  title: string;
  observation: string;
  theory: string;
}

export interface Cause {
  file: keyof typeof FILES;
  tellings: Telling[];
  /** As a person would file it. */
  issue?: { title: string; body: string };
}

const told = (line: number, title: string, observation: string, theory: string) => ({
  line,
  title,
  observation,
  theory,
});

export const CAUSES: Cause[] = [
  {
    file: "src/pay.py",
    tellings: [
      told(
        0,
        "Card charges are retried without an idempotency key",
        "`charge` posts to the gateway up to three times on ConnectionError and sends no idempotency key.",
        "A dropped reply will charge a customer twice.",
      ),
      told(
        1,
        "A network error can bill a passenger twice",
        "`charge` swallows ConnectionError and posts to the gateway again with no idempotency key.",
        "Customers will be double charged when the reply is lost.",
      ),
      told(
        2,
        "The promise that nobody is charged twice does not hold",
        "The README says so, yet `charge` retries after a ConnectionError. Nothing lets the gateway tell a retry from a new payment, as the request has no idempotency key.",
        "A lost reply from the gateway will take the money a second time.",
      ),
    ],
    issue: {
      title: "Customer got billed two times",
      body: "Ticket 881: the gateway timed out and charge() tried again, so the card was charged twice. We should send an idempotency key.",
    },
  },
  {
    file: "src/pay.py",
    tellings: [
      told(
        3,
        "Card charges are sent without a timeout",
        "`charge` posts to the gateway and passes no timeout to `requests.post`.",
        "A slow gateway will hang every worker.",
      ),
    ],
    issue: {
      title: "Workers hang when the gateway is slow",
      body: "Every worker was stuck in charge() for an hour. requests.post has no timeout by default.",
    },
  },
  {
    file: "src/pay.py",
    tellings: [
      told(
        4,
        "Refunds are reported as successful whatever the gateway says",
        "`refund` posts to the gateway, ignores the response and returns True.",
        "A rejected refund will be shown to the customer as paid.",
      ),
      told(
        5,
        "A rejected refund is shown as paid",
        "`refund` returns True without reading the status of the gateway's response.",
        "Customers will be told of a successful refund that never arrives.",
      ),
    ],
  },
  {
    file: "src/pay.py",
    tellings: [
      told(
        6,
        "Card numbers are written to the log",
        "`charge` logs the whole body that it posts to the gateway, card included.",
        "Anyone who can read the logs will see customers' card numbers.",
      ),
      told(
        7,
        "The payment log exposes customers' cards",
        "At level INFO the request body, with the full card number, is logged on each charge.",
        "Card data will be kept wherever logs are shipped.",
      ),
    ],
  },
  {
    file: "src/pay.py",
    tellings: [
      told(
        8,
        "Prices are converted to cents through a float",
        "`charge` multiplies a float by 100 and truncates it before it posts to the gateway.",
        "A customer with a fare of 19.99 will be charged a cent too little.",
      ),
      told(
        9,
        "Some fares are charged a cent short",
        "`int(amount)` truncates the float price, so 19.99 becomes 1998 cents.",
        "The takings will not match the tickets sold.",
      ),
    ],
  },
  {
    file: "src/seats.py",
    tellings: [
      told(
        0,
        "Seat reservation has a check-then-set race",
        "`reserve` reads the seats left and writes the count back with no lock or transaction.",
        "Two simultaneous bookings will oversell a sailing.",
      ),
      told(
        1,
        "Concurrent bookings can oversell a sailing",
        "`reserve` writes back a count it read earlier, with no lock.",
        "Two bookings at once will both succeed for the last seat.",
      ),
    ],
    issue: {
      title: "Oversold the 9am sailing",
      body: "Two people booked the last seat at the same time. Looks like a race in reserve(), which takes no lock.",
    },
  },
  {
    file: "src/seats.py",
    tellings: [
      told(
        2,
        "A negative party size adds seats to a sailing",
        "`reserve` compares the seats left with `n` and never checks that `n` is positive.",
        "A booking for -5 will raise the count and oversell the sailing.",
      ),
    ],
  },
  {
    file: "src/seats.py",
    tellings: [
      told(
        3,
        "Cancelling a booking never returns its seats",
        "`cancel` deletes the booking and does not touch the count of seats left.",
        "Sailings will look full while seats are empty.",
      ),
      told(
        4,
        "Sailings look full after cancellations",
        "The count of seats is lowered by `reserve`, and `cancel` only deletes the booking.",
        "Ferries will leave with empty seats that could not be sold.",
      ),
    ],
  },
  {
    file: "src/seats.py",
    tellings: [
      told(
        5,
        "Seat reservation has no test",
        "No test calls `reserve`, which decides whether a booking gets its seats.",
        "A change that breaks booking will pass CI.",
      ),
    ],
  },
  {
    file: "ops/backup.sh",
    tellings: [
      told(
        0,
        "The backup script reports success when pg_dump fails",
        "backup.sh pipes pg_dump into gzip without pipefail and always exits 0.",
        "A failed dump will go unnoticed until a restore is needed.",
      ),
      told(
        1,
        "Failed database dumps go unnoticed",
        "The script has no pipefail and exits 0 whatever pg_dump does.",
        "Cron will record a good backup on a night with none.",
      ),
    ],
    issue: { title: "backup.sh always exits 0", body: "" },
  },
  {
    file: "ops/backup.sh",
    tellings: [
      told(
        2,
        "Each backup overwrites the only earlier one",
        "The script writes every night's dump to one fixed path.",
        "Damage that is noticed a day late cannot be restored.",
      ),
      told(
        3,
        "Only one night of backups is kept",
        "backup.sh moves the new dump to a fixed path, which overwrites the earlier one.",
        "Data that was damaged two days ago will be lost.",
      ),
    ],
  },
];

/** About the same code, and none of the causes. */
export const OTHER_ISSUES = [
  {
    title: "Support Apple Pay",
    body: "Customers keep asking. charge() in pay.py would post a token instead of a card.",
  },
  {
    title: "Move to the new gateway API",
    body: "The gateway retires v1 in June. Charges and refunds both post to it.",
  },
  { title: "Refund emails have the wrong logo", body: "A customer sent a screenshot. The refund itself was paid." },
  {
    title: "Show seats left on the booking page",
    body: "People want to see the count for a sailing before they reserve.",
  },
  { title: "Refactor seats.py", body: "reserve and cancel should be methods of a Sailing class." },
  { title: "Encrypt backups", body: "backup.sh should pipe the dump through age after gzip." },
  { title: "Card charges fail", body: "" },
];
