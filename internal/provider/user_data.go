package provider

import (
	"encoding/base64"
	"errors"
	"fmt"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/hashicorp/terraform-plugin-framework/diag"
	"github.com/hashicorp/terraform-plugin-framework/path"
	"github.com/hashicorp/terraform-plugin-framework/types"

	"github.com/zoned/terraform-provider-zoned/internal/cloud"
	"github.com/zoned/terraform-provider-zoned/internal/placement"
)

const (
	fieldEncodedUserData cloud.Field = "user_data_base64"
	fieldMemberUserData  cloud.Field = "member_user_data"
)

// groupUserData returns the bytes for a key that has none of its own.
func (m groupModel) groupUserData() types.String {
	switch {
	case m.UserDataBase64.IsNull():
		return m.UserData
	case m.UserDataBase64.IsUnknown():
		return types.StringUnknown()
	default:
		data, _ := decodeBase64(m.UserDataBase64.ValueString()) // The schema has validated it.
		return types.StringValue(data)
	}
}

// userDataField names the argument that a key's user data comes from.
func (c groupConfig) userDataField(key string) cloud.Field {
	m := c.model
	_, hasOwn := c.ownUserData[key]
	_, hasOwnWriteOnly := c.ownWriteOnly[key]
	switch {
	case hasOwn:
		return fieldMemberUserData
	case hasOwnWriteOnly:
		return fieldMemberWriteOnly
	case !m.UserDataVersion.IsNull():
		return fieldWriteOnly
	case m.UserDataBase64.IsNull():
		return cloud.FieldUserData
	default:
		return fieldEncodedUserData
	}
}

// decodeBase64 takes white space anywhere, as a heredoc or a wrapped file has it, and needs no
// padding. Its error quotes none of the text, which may be secret.
func decodeBase64(text string) (string, error) {
	compact := strings.Join(strings.Fields(text), "")
	data, err := base64.RawStdEncoding.DecodeString(strings.TrimRight(compact, "="))
	if err != nil {
		return "", errors.New("the value is not base64; encode it with base64gzip, base64encode or filebase64, " +
			"or give plain text as user_data")
	}
	return string(data), nil
}

func validBase64() textRule {
	return textRule{"Invalid base64", func(text string) error {
		_, err := decodeBase64(text)
		return err
	}}
}

// looksEncoded reports whether the text is gzip or readable text in base64. A random token
// is neither.
func looksEncoded(text string) bool {
	const gzipMagic = "\x1f\x8b"
	const shortestTelling = 8 // Fewer bytes than this can be readable by chance.

	data, err := decodeBase64(text)
	if err != nil || len(data) < shortestTelling {
		return false
	}
	isUnreadable := func(r rune) bool { return !unicode.IsGraphic(r) && !unicode.IsSpace(r) }
	isText := utf8.ValidString(data) && !strings.ContainsFunc(data, isUnreadable)
	return isText || strings.HasPrefix(data, gzipMagic)
}

// userDataWarnings are about plain user data that looks encoded. It is still sent as it is,
// since an image may expect that.
func (m groupModel) userDataWarnings() (diags diag.Diagnostics) {
	const effect = "holds base64, and a machine gets that text as it is, which cloud-init may skip without an error."
	if looksEncoded(m.UserData.ValueString()) {
		diags.AddAttributeWarning(path.Root(string(cloud.FieldUserData)), "The user data looks encoded",
			"user_data "+effect+" Give it as user_data_base64, and the machine gets the decoded bytes.")
	}
	if looksEncoded(m.UserDataWO.ValueString()) {
		diags.AddAttributeWarning(path.Root(string(fieldWriteOnly)), "The user data looks encoded",
			"user_data_wo "+effect+" Give it as plain text.")
	}

	warnOfKeys := func(field cloud.Field, own map[string]string) {
		encoded := cloud.Keep(placement.SortedKeys(own), func(key string) bool { return looksEncoded(own[key]) })
		if len(encoded) > 0 {
			diags.AddAttributeWarning(path.Root(string(field)), "A key's user data looks encoded", fmt.Sprintf(
				"For %s, %s %s Give it as plain text. Only user_data_base64, which is for the whole "+
					"group, is decoded.", keyList(encoded), field, effect))
		}
	}
	warnOfKeys(fieldMemberUserData, textsOf(m.MemberUserData))
	warnOfKeys(fieldMemberWriteOnly, textsOf(m.MemberUserDataWO))
	return diags
}
