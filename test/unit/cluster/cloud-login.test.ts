import { expect, test } from "vitest";
import { renewingLogin } from "../../../src/cluster/cloud/identity.ts";
import { JumpingClock } from "../../support/jumping-clock.ts";

const MINUTE = 60_000;

/** Its tokens are numbered, and last a quarter of an hour. */
function cloud({ hangs = 0 } = {}) {
  const clock = new JumpingClock();
  let asked = 0;
  const source = async () =>
    ++asked <= hangs ? new Promise(() => {}) : { token: `t${asked}`, expiresAt: clock.now() + 15 * MINUTE };
  const login = renewingLogin("AWS", async () => source, clock);
  return { clock, login, asked: () => asked, header: async () => (await login.credentials()).headers.authorization };
}

test("a cloud's token is shared until five minutes before it expires", async () => {
  const { clock, header } = cloud();
  expect(await Promise.all([header(), header()])).toEqual(["Bearer t1", "Bearer t1"]);

  clock.jump(9 * MINUTE);
  expect(await header()).toBe("Bearer t1");
  clock.jump(MINUTE);
  expect(await header()).toBe("Bearer t2");
});

test("a token that a cluster refuses is replaced, but not with every request", async () => {
  const { clock, login, header } = cloud();
  await header();

  login.invalidate();
  expect(await header()).toBe("Bearer t1");
  clock.jump(10_000);
  login.invalidate();
  expect(await header()).toBe("Bearer t2");
});

test("a cloud that does not answer is asked again", async () => {
  const { clock, asked, header } = cloud({ hangs: 1 });
  const first = header();
  await expect.poll(asked).toBe(1);

  clock.jump(30_000);

  await expect(first).rejects.toThrow("AWS gave no token: no answer in 30 s");
  expect(await header()).toBe("Bearer t2");
});
