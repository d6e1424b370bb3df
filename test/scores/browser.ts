import { chromium } from "@playwright/test";
import { findChromium } from "../support/chromium.ts";

export const launchChromium = () => chromium.launch({ executablePath: findChromium() });
