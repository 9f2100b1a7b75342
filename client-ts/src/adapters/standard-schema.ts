/** Reading zod, Valibot, ArkType and the like through the interface of standardschema.dev. */
import type { Fields } from "../json.ts";
import { secretMarks } from "./zod.ts";

type Path = ReadonlyArray<PropertyKey | { readonly key: PropertyKey }>;
type Issues = ReadonlyArray<{ readonly message: string; readonly path?: Path | undefined }>;
type Result<T> = { readonly value: T; readonly issues?: undefined } | { readonly issues: Issues };

export interface StandardSchema<Input = unknown, Output = Input> {
  readonly "~standard": {
    readonly validate: (value: unknown) => Result<Output> | Promise<Result<Output>>;
    readonly types?: { readonly input: Input; readonly output: Output } | undefined;
  };
}

export interface Validated {
  value?: unknown;
  /** Why it was refused. */
  issues?: string;
}
export type Validate = (input: unknown) => Promise<Validated>;

export function readIssues(issues: Issues): Validated {
  const sentences = issues.map(({ path: keys = [], message }) => {
    const path = keys.map((key) => String(typeof key === "object" ? key.key : key)).join(".");
    return path ? `${path}: ${message}` : message;
  });
  return { issues: sentences.join("; ") || "It is not valid" };
}

export function validatorOf(schema: StandardSchema): Validate {
  return async (input) => {
    const result = await schema["~standard"].validate(input);
    return result.issues ? readIssues(result.issues) : { value: result.value };
  };
}

/** Its validator, and its JSON Schema if the library gives one. */
export function describe(schema: StandardSchema): {
  validate: Validate;
  marks: Fields;
  schema?: Fields;
} {
  const { jsonSchema } = schema["~standard"] as { jsonSchema?: { input(options: object): Fields } };
  const options = { target: "draft-2020-12", libraryOptions: { unrepresentable: "any" } };
  return {
    validate: validatorOf(schema),
    marks: secretMarks(schema),
    ...(jsonSchema && { schema: jsonSchema.input(options) }),
  };
}
