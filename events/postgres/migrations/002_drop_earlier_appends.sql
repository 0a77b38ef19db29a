-- The releases of formats 1 and 2 left these.
DROP PROCEDURE IF EXISTS flashsale_log.append, flashsale_log.append_guarded;
