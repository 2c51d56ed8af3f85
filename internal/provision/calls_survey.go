package provision

import (
	"context"

	"github.com/hashicorp/terraform-plugin-log/tflog"

	"github.com/zoned/terraform-provider-zoned/internal/failover"
)

// This file has the surveys that a run makes once it has begun.

// surveyor is the part of a run that keeps its inventory.
type surveyor struct {
	survey      survey
	surveyState surveyState
	// surveyAnswers counts the surveys that have ended, and surveyErr is how the last did.
	surveyAnswers int
	surveyErr     error
	// explainErr is set once a survey that was only to explain a shortage has failed. No other is tried.
	explainErr error
	// releaseTurn is nil unless the run has the broker's census turn.
	releaseTurn func()
}

type surveyState int

const (
	fresh surveyState = iota
	stale             // it must be read again before it is used
	surveying
)

type surveyAnswered struct {
	survey       survey
	onlyExplains bool
	releaseTurn  func()
	err          error
}

// callSurvey reads the inventory again. A group that breaks ties by load first waits
// for the census turn, if it is about to launch.
func (r *run) callSurvey(ctx context.Context, q inquiry, withCensusTurn bool) {
	onlyExplains := r.surveyState == fresh && len(q.explained) > len(r.survey.explained)
	r.surveyState = surveying
	epoch := r.history.Epoch()
	r.inbox.calls.Go(func() {
		result := surveyAnswered{onlyExplains: onlyExplains}
		if withCensusTurn {
			result.releaseTurn, result.err = r.broker.takeCensusTurn(ctx)
		}
		if result.err == nil {
			callCtx, cancel := context.WithTimeout(ctx, callLimit(0))
			defer cancel()
			result.survey, result.err = r.inquire(callCtx, q)
		}
		result.survey.epoch = epoch
		r.inbox.post(func() { r.takeSurvey(ctx, result) })
	})
}

// resurvey waits for the answer to an inquiry.
func (r *run) resurvey(ctx context.Context, q inquiry) error {
	r.loop(ctx, func() bool { return r.surveyState != surveying })
	if ctx.Err() != nil {
		return ctx.Err()
	}
	answers := r.surveyAnswers
	r.callSurvey(ctx, q, false)
	r.loop(ctx, func() bool { return r.surveyAnswers > answers })
	return r.surveyErr
}

func (r *run) takeSurvey(ctx context.Context, answer surveyAnswered) {
	r.surveyAnswers++
	r.surveyErr = answer.err
	r.releaseTurn = answer.releaseTurn
	if answer.err == nil {
		r.survey = answer.survey
		r.surveyState = fresh
		return
	}
	if answer.onlyExplains && ctx.Err() == nil {
		tflog.Warn(ctx, "could not read the hosts that would explain a shortage",
			map[string]any{"error": answer.err.Error()})
		r.explainErr = answer.err
		r.surveyErr = nil
		r.surveyState = fresh
		return
	}
	r.surveyState = stale
	if ctx.Err() != nil {
		return
	}
	problem := Problem{Cause: failover.CauseOf(answer.err), Text: "the zones could not be read: " + answer.err.Error()}
	for _, l := range r.launchesIn(unplaced...) {
		r.advanceLaunch(ctx, l, givenUp{obstacles: []Problem{problem}})
	}
}

func (r *run) giveUpCensusTurn() {
	if r.releaseTurn != nil {
		r.releaseTurn()
		r.releaseTurn = nil
	}
}
