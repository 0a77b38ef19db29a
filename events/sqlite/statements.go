package sqlite

import "database/sql"

// statements runs SQL on the writer's connection, and prepares each text only once.
type statements struct {
	db       *sql.DB
	prepared map[string]*sql.Stmt
}

func (s statements) prepare(query string) (statement *sql.Stmt, err error) {
	if statement = s.prepared[query]; statement == nil {
		statement, err = s.db.Prepare(query)
		s.prepared[query] = statement
	}
	return statement, err
}

func (s statements) QueryRow(query string, arguments ...any) *sql.Row {
	if statement, err := s.prepare(query); err == nil {
		return statement.QueryRow(arguments...)
	}
	return s.db.QueryRow(query, arguments...) // Only so does a Row get the error.
}

// Exec keeps no statement without arguments, since a pragma has its value in its text.
func (s statements) Exec(query string, arguments ...any) (sql.Result, error) {
	if len(arguments) == 0 {
		return s.db.Exec(query)
	}
	statement, err := s.prepare(query)
	if err != nil {
		return nil, err
	}
	return statement.Exec(arguments...)
}
