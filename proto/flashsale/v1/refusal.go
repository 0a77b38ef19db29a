package flashsalev1

import "fmt"

// Refuse builds a refusal whose detail names the cause.
func Refuse(code Refusal_Code, format string, args ...any) *Refusal {
	return &Refusal{Code: code, Detail: fmt.Sprintf(format, args...)}
}

func (r *Refusal) Error() string {
	return r.GetCode().String() + ": " + r.GetDetail()
}

// Transient reports whether the same request may well succeed in a moment.
func (r *Refusal) Transient() bool {
	return r.GetCode() == Refusal_busy || r.GetCode() == Refusal_outcome_unknown
}
