// A station or a heat that does not exist: only the top bar is live.

import { followHeadline } from "./frame.js";

followHeadline();
