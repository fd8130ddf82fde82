-- Leaner forms of the packed tallies. store/packed_ranks.py and store/packed_arrivals.py say what the columns mean.
ALTER TABLE internal.ranks ADD COLUMN score_bytes TINYINT DEFAULT 0;
ALTER TABLE internal.ranks ADD COLUMN n_negatives INTEGER DEFAULT 0;
ALTER TABLE internal.ranks ADD COLUMN is_also_overall BOOLEAN DEFAULT false;
ALTER TABLE internal.arrivals ADD COLUMN is_weighted BOOLEAN DEFAULT true;
ALTER TABLE internal.amounts ADD COLUMN is_weighted BOOLEAN DEFAULT true;
