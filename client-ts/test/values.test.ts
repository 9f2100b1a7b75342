import assert from "node:assert/strict";
import { test } from "node:test";
import { inspect } from "node:util";
import { z } from "zod";
import * as mini from "zod/mini";
import { Arguments } from "../src/adapters/arguments.ts";
import { describe } from "../src/adapters/standard-schema.ts";
import { withHandrail } from "../src/claude-agent-sdk.ts";
import { textOf } from "../src/errors.ts";
import { Decimal, Handrail, Secret } from "../src/index.ts";
import { parse, stringify } from "../src/json.ts";
import { inFull, maskedPaths, plain, restore, withoutSecrets } from "../src/values.ts";

const edited = (text: string, sent: unknown) => restore(parse(text), sent, { keepNumbers: true });

test("any value comes back as it was sent", () => {
  let seed = 17;
  const below = (n: number) => {
    seed = (seed * 48271) % 2147483647;
    return seed % n;
  };
  const any = (depth: number): unknown => {
    const rows = () => Array.from({ length: below(4) }, () => any(depth + 1));
    const makers = [
      () => (below(2e9) - 1e9) * 10 ** (below(600) - 310),
      () => below(1e6) / 100,
      () => BigInt(below(2e9)) ** BigInt(below(8)),
      () => new Decimal(`${below(2e9)}.${below(2e9)}${below(2e9)}0`),
      () => [null, true, "", "007", 'é"\\\n\u202e😀', -0, 1e22, 2 ** 60][below(8)],
      () => [new Date(below(2e9)), new URL("https://example.org"), new Secret("a")][below(3)],
      rows,
      () => new Set(rows().map(String)),
      () => Object.fromEntries(rows().map((row, n) => [["__proto__", "7", "a.b"][n], row])),
    ];
    return makers[below(depth < 3 ? makers.length : 6)]?.();
  };
  for (let n = 0; n < 5000; n++) {
    const value = any(0);
    assert.deepEqual(edited(stringify(plain(value)), value), value);
  }
});

test("an edit takes the type that was sent", () => {
  assert.equal(edited("400", 5n), 400n);
  assert.equal(edited("4.0E+2", 5n), 400n);
  assert.equal(edited("400.00", 5), 400);
  assert.deepEqual(edited("399.90", new Decimal("1")), new Decimal("399.90"));
  assert.deepEqual(edited("[1, 2]", new Set([7n])), new Set([1n, 2n]));
  assert.deepEqual(edited('"2027-03-01T09:00:00+01:00"', new Date(0)), new Date(1803888000000));
});

test("an edit that its type would change is refused", () => {
  const refused: [string, unknown][] = [
    ["399.5", 5n],
    ["9007199254740993", 5],
    ["0.12345678901234567890123", 5],
    ['"2027-02-30"', new Date(0)],
    ['"2027-03-01T09:00:00"', new Date(0)],
    ['"2027-03-01T09:00:00.123456Z"', new Date(0)],
    ["[3, 3]", new Set([1, 2])],
    ['"mine"', new Secret("theirs")],
    ["null", new Secret("theirs")],
    ["5", new URL("https://example.org")],
  ];
  for (const [text, sent] of refused) assert.throws(() => edited(text, sent), TypeError, text);
});

test("an edit of a converted value is held to the validator's limits, in its own unit", async () => {
  const times = (factor: number) => (n: number | string) => Math.round(Number(n) * factor);
  const capped = z.number().max(5000);
  const day = z.iso.date().transform((text) => new Date(text));
  const cases: [z.ZodType, unknown, unknown[], unknown[]][] = [
    [z.number().transform(times(100)).pipe(capped), 19.99, [5000, 1], [5001, 9000]],
    [z.string().transform(times(100)).pipe(capped), "19.99", [5000, 1], [5001]],
    [z.int().transform(times(100)).pipe(capped), 40, [4950, 9], [5001]],
    [z.number().transform(times(100)).pipe(capped.multipleOf(5)), 4, [355], [351]],
    [z.number().max(500).transform(times(100)), 4, [3000, 50000], [50001]],
    [z.number().max(90).transform(times(60)), 1, [5400], [5460]],
    [z.number().max(5000).transform(times(0.01)), 400, [50], [51]],
    [z.number().transform(times(1)).pipe(capped), 4.6, [5000], [5001]],
    [
      day.pipe(z.date().max(new Date("2028"))),
      "2027-01-01",
      ["2027-12-31T00:00:00Z"],
      ["2029-01-01T00:00:00.000Z"],
    ],
  ];
  for (const [value, given, taken, refused] of cases) {
    const schema = z.object({ rows: z.array(z.object({ value })) });
    const sent = { rows: [{ value: given }] };
    const args = new Arguments({ ...describe(schema), sent, input: schema.parse(sent) });
    const edit = (value: unknown) => args.typed({ rows: [{ value }] });
    for (const value of taken) {
      const expected = typeof value === "string" ? new Date(value) : value;
      assert.deepEqual(await edit(value), { rows: [{ value: expected }] });
    }
    for (const value of refused) await assert.rejects(edit(value), /rows.0.value/, `${value}`);
  }
});

test("what JSON would lose is refused by name before anything is sent", async () => {
  const loop: unknown[] = [];
  loop.push(loop);
  const fetch = () => assert.fail("It was sent.");
  const handrail = new Handrail({ url: "http://127.0.0.1", key: "key", fetch });
  const others = [new Map([[1, 2]]), new Date(Number.NaN), new (class Order {})(), loop];
  for (const a of [Number.NaN, 1 / 0, () => 1, Symbol(), [undefined], ...others]) {
    await assert.rejects(handrail.ask("kind", { a }), /TypeError: request\.payload\.a/);
  }
  await assert.rejects(handrail.ask("kind", {}, { timeoutMs: Number.NaN }), /milliseconds/);
  await assert.rejects(handrail.open("kind", {}, { key: "заказ-1" }), /ASCII/);
});

test("a secret shows nowhere, and its path is named", () => {
  const value = { "a.b": [{ token: new Secret("hunter2") }] };
  assert.doesNotMatch(inspect(value, { depth: 9 }) + JSON.stringify(value), /hunter2/);
  assert.deepEqual(maskedPaths(plain(value)), ["a\\.b.0.token"]);
});

test("a secret is not sent, wherever its schema marks it and whatever its default", () => {
  const secret = z.string().meta({ format: "password" });
  const login = z.object({ pin: secret });
  const argumentsOf = (field: z.ZodType, value: unknown) => {
    const [schema, sent] = [z.object({ default: field }), { default: value }];
    return new Arguments({ ...describe(schema), sent, input: schema.parse(sent) });
  };
  const read = z.string().transform((text) => JSON.parse(text));
  const masked: [z.ZodType, unknown][] = [
    [secret.default("hunter2"), undefined],
    [login.default({ pin: "hunter2" }), undefined],
    [secret.catch("hunter2"), "other"],
    [z.string().pipe(secret), "hunter2"],
    [read.pipe(login).transform((same) => same), '{"pin": "hunter2"}'],
    [z.set(secret), new Set(["hunter2"])],
  ];
  for (const [field, value] of masked) {
    const { shown, schema } = argumentsOf(field, value);
    assert.equal(maskedPaths(shown).length, 1);
    assert.doesNotMatch(stringify([shown, schema]), /hunter2/);
    assert.deepEqual(Object.keys(schema?.properties ?? {}), ["default"]);
  }
  const moved = [
    login.transform(({ pin }) => pin),
    login.loose().transform(({ pin }) => ({ code: pin })),
    z.object({ pin: secret.meta({ id: "Pin" }) }).transform(({ pin }) => ({ code: pin })),
  ];
  for (const field of moved) {
    assert.throws(() => argumentsOf(field, { pin: "hunter2" }), /copied a secret/);
  }
});

test("a default that has a secret's text is refused, with a remedy that works", () => {
  const password = z.string().meta({ format: "password" });
  const schema = z.object({ user: z.string().default("postgres"), password });
  const shown = (sent: unknown) =>
    new Arguments({ ...describe(schema), sent, input: schema.parse(sent) }).shown;
  assert.throws(() => shown({ password: "postgres" }), /a default may have .* send that value/);
  assert.equal(shown({ user: "postgres", password: "postgres" }).user, "postgres");
});

test("a Decimal takes only a number's text, and is never rounded by accident", () => {
  for (const text of ["", "1,5", "01", "1.", " 1", '1,"a":2'])
    assert.throws(() => new Decimal(text));
  assert.throws(() => Number(new Decimal("0.1")), /would round/);
  assert.equal(JSON.stringify([new Decimal("0.10")]), "[0.10]");
});

test("a schema whose secrets cannot be read is refused", () => {
  const schema = mini.object({ pin: mini.string().check(mini.meta({ format: "password" })) });
  assert.throws(() => new Handrail().tool("pay", () => 1, { schema }), /inputSchema/);
  new Handrail().tool("pay", () => 1, { schema, inputSchema: mini.toJSONSchema(schema) });
});

/** A client whose gate allows everything, and the arguments that it was shown. */
function allowing(): [Handrail, unknown[]] {
  const shown: unknown[] = [];
  const fetch = async (url: unknown, request?: RequestInit) => {
    if (String(url).endsWith("/tool-calls")) shown.push(JSON.parse(`${request?.body}`).arguments);
    return Response.json({ id: "1", verdict: "allow", warnings: [] });
  };
  return [new Handrail({ url: "http://127.0.0.1", key: "key", fetch }), shown];
}

test("a tool runs with its arguments as they were when it was called", async () => {
  for (const schema of [undefined, z.object({ rows: z.any(), day: z.date() })]) {
    const pay = allowing()[0].tool("pay", (a) => JSON.stringify(a), { schema } as object);
    const order = { rows: [{ amount: 0 }], day: new Date(0) };
    const calls = [10, 200].map((amount) => {
      Object.assign(order.rows[0] ?? {}, { amount });
      order.day.setTime(amount);
      return [JSON.stringify(order), pay(order)];
    });
    for (const [sent, ran] of calls) assert.equal(await ran, sent);
  }
});

test("a default for the whole parameter is shown, or the call is refused", async () => {
  const [handrail, shown] = allowing();
  assert.equal(
    await handrail.tool("tip", ({ amount = 900 }: { amount?: number } = {}) => amount)(),
    900,
  );
  assert.equal(await handrail.tool("tip", () => 1)(), 1);
  const hidden = handrail.tool("tip", (order = { amount: 900 }) => order);
  await assert.rejects(hidden(), /Send its argument/);
  assert.deepEqual(await hidden({ amount: 5 }), { amount: 5 });
  assert.deepEqual(shown, [{ amount: 900 }, {}, { amount: 5 }]);
});

test("a method is bound after it is gated, so that its defaults can be read", async () => {
  const [handrail, shown] = allowing();
  const till = {
    fee: 1,
    tip({ amount = 900 }) {
      return amount + this.fee;
    },
  };
  assert.throws(() => handrail.tool("tip", till.tip.bind(till)), /bound function/);
  assert.equal(await handrail.tool("tip", till.tip).bind(till)({}), 901);
  assert.deepEqual(shown, [{ amount: 900 }]);
});

test("Claude's options are not given out, since a later `hooks` would replace the gate", () => {
  assert.throws(() => withHandrail({ allowedTools: ["Bash"] } as never), /withHandrail\(query/);
});

test("a toJSON cannot hide a field that is acted on", () => {
  class Line {
    sku = "A";
    force: unknown = true;
    toJSON() {
      return { sku: this.sku };
    }
  }
  const line = new Line();
  assert.throws(() => inFull({ lines: [line] }, "arguments"), /hides arguments.lines.0.force/);
  line.force = new Secret("hunter2");
  assert.deepEqual(inFull([line, Buffer.from("a")], "arguments"), [
    { sku: "A" },
    { type: "Buffer", data: [97] },
  ]);
});

test("a secret is masked in any part of a URL, in JSON within JSON and as `inspect` prints it", () => {
  for (const text of ["hunter2@x$=/", `hunter2 "a'/é\\+`, "hunter2%41é", "hunter2\\'"]) {
    const quoted = [
      Object.assign(new URL("postgres://user@db/shop"), { password: text }).href,
      new URL(`http://shop/?key=${text}`).href,
      stringify({ body: stringify({ text }) }),
      inspect({ text }),
    ];
    const masked = withoutSecrets(quoted, new Secret(text));
    assert.doesNotMatch(masked.join(), /hunter2/);
    assert.equal(masked[0], "postgres://user:**********@db/shop");
  }
  assert.equal(withoutSecrets("/a%20b 5%", new Secret("hunter2")), "/a%20b 5%");
});

test("an outage while a question is answered does not end the wait, and a signal does", async () => {
  const asked = { id: "1", status: "pending", question: { id: "2", text: "Why?", by: "Ann" } };
  let [tries, failures] = [0, 2];
  const handrail = new Handrail({
    ...{ url: "http://127.0.0.1", key: "key", patienceMs: 0 },
    fetch: async (url) => {
      if (String(url).endsWith("/answer") && ++tries <= failures) throw new Error("down");
      return Response.json(tries > failures ? { id: "1", status: "expired" } : asked);
    },
  });
  const onQuestion = () => "It broke.";
  assert.equal((await handrail.resume("1", { onQuestion })).status, "expired");
  failures = Infinity;
  const signal = AbortSignal.timeout(50);
  await assert.rejects(handrail.resume("1", { onQuestion, signal }), { name: "TimeoutError" });
});

test("a secret is masked in JSON whichever characters its writer escapes", () => {
  const secret = new Secret("hunter2 ä/&😀");
  const reply = String.raw`{"key": "hunter2 \u00E4\/\u0026\ud83d\ude00"}`;
  for (const text of [reply, stringify({ reply })]) {
    assert.match(withoutSecrets(text, secret), /\{"key": "\*{10}"\}/);
  }
  const other = String.raw`C:\new \u00e4\/`;
  assert.equal(withoutSecrets(other, secret), other);
});

test("a secret is masked when it is quoted trimmed, line by line or in a URL's path", () => {
  const key = `BEGIN\nhunter2${"a".repeat(80)}\nhunter2b\nEND\n`;
  const cases: [string, string][] = [
    [" hunter2\n", "Refused: hunter2."],
    [key, `"Bearer ${key.trim()}" is an invalid header value.`],
    [key, inspect({ key })],
    ["hunter2\\é", new URL("http://shop/hunter2\\é").href],
  ];
  for (const [secret, quoted] of cases) {
    assert.doesNotMatch(withoutSecrets(quoted, new Secret(secret)), /hunter2/);
  }
  assert.equal(withoutSecrets("a b", new Secret("a\nb\n\n")), "a b");
});

test("whatever a tool throws has a text to report", () => {
  assert.equal(textOf(new RangeError("Too much")), "RangeError: Too much");
  assert.equal(textOf({ message: "Card declined", headers: { key: "k" } }), "Card declined");
  assert.equal(textOf(Object.create(null)), "An object with no message was thrown.");
  assert.equal(textOf(null), "null");
});
