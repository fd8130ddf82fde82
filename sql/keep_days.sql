-- Marks the days in the table `keeping`, whose figures stay as they are.
UPDATE internal.profile AS profile
SET kept = keeping.kept, lost = keeping.lost, lost_where = keeping.lost_where, kept_on = keeping.kept_on,
    missed_labels = profile.missed_labels IS TRUE OR keeping.has_later_labels
FROM keeping
WHERE profile.monitor = ? AND profile.day = keeping.day
