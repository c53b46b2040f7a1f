// What makes a slice's samples less exact. The limits are those of explain_losses and
// answer_lowered_rate in cli/query, which see only all of the page's time.

/** @typedef {import("./slice.js").Slice} Slice */

const FEW_SAMPLES = 20;
const NOTEWORTHY_SHARE = 0.01;
const RATE_NEEDS_SAMPLES = 200;
const RATE_LOWERED_SHARE = 0.75;

/** A sentence, or false. @param {Slice} slice */
export function lostSamples({ samples: { taken, lost } }) {
  const share = lost / (taken + lost);
  return (
    share >= NOTEWORTHY_SHARE &&
    taken >= FEW_SAMPLES &&
    `${Math.round(100 * share)}% of CPU samples were lost`
  );
}

/** A sentence, or false. @param {Slice} slice */
export function loweredRate(slice) {
  const [{ taken }, asked] = [slice.samples, slice.data.facts.recording.rate];
  const [samples, cpu, unsplit] = ["samples", "cpu_s", "unsplit_s"].map((name) =>
    slice.weights(name, true),
  );
  // Time that no sample caught says nothing of the rate.
  const seconds = cpu.reduce((sum, time, row) => sum + (samples[row] && time - unsplit[row]), 0);
  return (
    seconds * asked >= RATE_NEEDS_SAMPLES &&
    taken < seconds * asked * RATE_LOWERED_SHARE &&
    `the mean rate was ${Math.round(taken / seconds)} Hz, not ${asked}`
  );
}
