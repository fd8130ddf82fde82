-- One row per monitor that has ever been run or announced.
SELECT monitor FROM internal.runs UNION SELECT monitor FROM internal.events
