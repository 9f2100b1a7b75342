// Reads an OpenAPI document, and prints its types. README.md says how to run it.
import { text } from "node:stream/consumers";
import openapiTS, { astToString } from "openapi-typescript";

const types = await openapiTS(await text(process.stdin), { defaultNonNullable: false });
process.stdout.write(
  `// Generated from the OpenAPI document. See README.md.\n${astToString(types)}`,
);
