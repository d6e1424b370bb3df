import { mean, medianSorted, numericSort, sampleStandardDeviation } from "simple-statistics";

/** A figure that rests on fewer cases is marked, and nothing is concluded from it. */
export const MIN_CASES = 10;
/** Every interval is a 95% one. */
const Z = 1.959964;
/** With fewer, even the smallest and the largest value do not enclose the median 95 times in 100. */
const MIN_FOR_MEDIAN = 6;
/** How many ranges of probability the calibration has. */
const BANDS = 5;

type Interval = [low: number, high: number];

export interface Estimate {
  n: number;
  /** Null without a case. */
  value: number | null;
  /** Null where the cases cannot give one. */
  interval: Interval | null;
  tooFew: boolean;
}

export function estimate(n: number, value: number | null, interval: Interval | null): Estimate {
  return { n, value, interval, tooFew: n < MIN_CASES };
}

/** Wilson's interval, which stays sound for few cases and at 0% or 100%. */
export function share(hits: number, n: number): Estimate {
  if (n === 0) return estimate(0, null, null);
  const centre = (hits + Z ** 2 / 2) / (n + Z ** 2);
  const reach = (Z * Math.sqrt((hits * (n - hits)) / n + Z ** 2 / 4)) / (n + Z ** 2);
  return estimate(n, hits / n, [hits === 0 ? 0 : centre - reach, hits === n ? 1 : centre + reach]);
}

/** The normal interval. `imagined` cases count towards the spread alone, so that a streak does not look like certainty. */
function average(values: number[], { within, imagined = [] }: { within: Interval; imagined?: number[] }): Estimate {
  const n = values.length;
  if (n === 0) return estimate(0, null, null);
  const value = mean(values);
  if (n === 1) return estimate(n, value, null);
  const reach = (Z * sampleStandardDeviation([...values, ...imagined])) / Math.sqrt(n);
  return estimate(n, value, [Math.max(within[0], value - reach), Math.min(within[1], value + reach)]);
}

/** The interval lies between two of the values, so it assumes nothing about their shape. */
export function median(values: number[]): Estimate {
  const n = values.length;
  if (n === 0) return estimate(0, null, null);
  const sorted = numericSort(values);
  const outside = Math.max(0, Math.floor((n + 1 - Z * Math.sqrt(n)) / 2) - 1);
  const [low, high] = [sorted[outside], sorted[n - 1 - outside]];
  const hasInterval = n >= MIN_FOR_MEDIAN && low !== undefined && high !== undefined;
  return estimate(n, medianSorted(sorted), hasInterval ? [low, high] : null);
}

/** A stated probability, and what came of it. */
export interface Case {
  probability: number;
  cameTrue: boolean;
}

export interface Band {
  /** `from` is inside the band. `to` is outside, unless it is 1. */
  from: number;
  to: number;
  meanProbability: number;
  cameTrue: Estimate;
}

export type Measure = "meanProbability" | "baseRate" | "brier" | "baseRateBrier" | "gain";

/** Each number is null without a case. */
export interface Truth {
  n: number;
  tooFew: boolean;
  meanProbability: number | null;
  /** The share that came true. */
  baseRate: number | null;
  /** The mean squared error of the probabilities: 0 is perfect, and always saying 50% scores 0.25. */
  brier: number | null;
  /** What always stating the base rate would have scored. */
  baseRateBrier: number | null;
  /** `baseRateBrier` less `brier`: above 0, the probabilities told the cases apart. */
  gain: number | null;
  intervals: Record<Measure, Interval | null>;
  /** Where the mean probability lies against the base rate's interval. */
  confidence: "too few" | "overconfident" | "underconfident" | "consistent";
  /** Only the bands that have a case. */
  calibration: Band[];
}

function errorOf({ probability, cameTrue }: Case): number {
  return (probability - Number(cameTrue)) ** 2;
}

function rateOf(cases: readonly Case[]): Estimate {
  return share(cases.filter(({ cameTrue }) => cameTrue).length, cases.length);
}

function calibrationOf(cases: readonly Case[]): Band[] {
  return Array.from({ length: BANDS }, (_, band) => band).flatMap((band) => {
    const inside = cases.filter(({ probability }) => Math.min(BANDS - 1, Math.floor(probability * BANDS)) === band);
    if (inside.length === 0) return [];
    const edges = { from: band / BANDS, to: (band + 1) / BANDS };
    return { ...edges, meanProbability: mean(inside.map(({ probability }) => probability)), cameTrue: rateOf(inside) };
  });
}

/** The variance of a yes or no peaks at a rate of a half, which may lie inside the rate's interval. */
function brierOfRate({ n, value, interval }: Estimate): Estimate {
  if (value === null || interval === null) return estimate(n, null, null);
  const brierAt = (rate: number): number => rate * (1 - rate);
  const peak = Math.min(Math.max(0.5, interval[0]), interval[1]);
  return estimate(n, brierAt(value), [Math.min(...interval.map(brierAt)), brierAt(peak)]);
}

function confidenceOf(stated: number, { n, interval }: Estimate): Truth["confidence"] {
  if (n < MIN_CASES || interval === null) return "too few";
  if (stated > interval[1]) return "overconfident";
  return stated < interval[0] ? "underconfident" : "consistent";
}

export function scoreCases(cases: readonly Case[]): Truth {
  const baseRate = rateOf(cases);
  const probabilities = cases.map(({ probability }) => probability);
  const meanProbability = average(probabilities, { within: [0, 1] });
  const stated = meanProbability.value ?? 0;
  const hitAndMiss = [true, false].map((cameTrue) => ({ probability: stated, cameTrue }));
  const gainOf = (it: Case): number => errorOf({ ...it, probability: baseRate.value ?? 0 }) - errorOf(it);
  const figures: Record<Measure, Estimate> = {
    meanProbability,
    baseRate,
    brier: average(cases.map(errorOf), { within: [0, 1], imagined: hitAndMiss.map(errorOf) }),
    baseRateBrier: brierOfRate(baseRate),
    gain: average(cases.map(gainOf), { within: [-1, 1], imagined: hitAndMiss.map(gainOf) }),
  };
  const each = <T>(pick: (estimate: Estimate) => T): Record<Measure, T> =>
    Object.fromEntries(Object.entries(figures).map(([name, figure]) => [name, pick(figure)])) as Record<Measure, T>;
  return {
    n: cases.length,
    tooFew: baseRate.tooFew,
    ...each(({ value }) => value),
    intervals: each(({ interval }) => interval),
    confidence: confidenceOf(stated, baseRate),
    calibration: calibrationOf(cases),
  };
}
