/** Sprig 3.3 and what Sveltos adds to it. Nothing here reads the environment or the network. */
import type { Functions } from "../callable.ts";
import { caseFunctions } from "./casing.ts";
import { certificateFunctions } from "./crypto/certificates.ts";
import { passwordFunctions } from "./crypto/passwords.ts";
import { randomFunctions } from "./crypto/random.ts";
import { encodingFunctions } from "./encodings.ts";
import { formatFunctions } from "./formats.ts";
import { listFunctions } from "./lists.ts";
import { logicFunctions } from "./logic.ts";
import { mapFunctions } from "./maps.ts";
import { numberFunctions } from "./numbers.ts";
import { pathFunctions } from "./paths.ts";
import { regexFunctions } from "./regexes.ts";
import { resourceFunctions } from "./resources.ts";
import { stringFunctions } from "./strings.ts";
import { dateFunctions } from "./time/dates.ts";
import { tomlFunctions } from "./toml.ts";
import { urlFunctions } from "./urls.ts";
import { versionFunctions } from "./versions.ts";

/** For the names and namespaces of references, which are rendered before any resource is read. */
export const nameFunctions: Functions = new Map(
  [
    caseFunctions,
    certificateFunctions,
    dateFunctions,
    encodingFunctions,
    formatFunctions,
    listFunctions,
    logicFunctions,
    mapFunctions,
    numberFunctions,
    passwordFunctions,
    pathFunctions,
    randomFunctions,
    regexFunctions,
    stringFunctions,
    tomlFunctions,
    urlFunctions,
    versionFunctions,
  ].flatMap((family) => Object.entries(family)),
);

export const contentFunctions: Functions = new Map([...nameFunctions, ...Object.entries(resourceFunctions)]);
