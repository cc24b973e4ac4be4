/* SPDX-License-Identifier: MIT */
#include "symbols/parser_protocol.h"

#include <string.h>
#include <sys/socket.h>

union fd_control {
	struct cmsghdr header;
	char space[CMSG_SPACE(sizeof(int))];
};

bool parser_send(int socket, const struct parser_message *message, int fd)
{
	union fd_control control = { .space = "" };
	struct iovec data = { (void *)message, sizeof(*message) };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd >= 0 ? sizeof(control) : 0 };

	control.header.cmsg_len = CMSG_LEN(sizeof(fd));
	control.header.cmsg_level = SOL_SOCKET;
	control.header.cmsg_type = SCM_RIGHTS;
	memcpy(control.space + CMSG_LEN(0), &fd, sizeof(fd));
	return sendmsg(socket, &packet, MSG_DONTWAIT | MSG_NOSIGNAL) == sizeof(*message);
}

bool parser_receive(int socket, struct parser_message *message, int *fd)
{
	union fd_control control;
	struct iovec data = { message, sizeof(*message) };
	struct msghdr packet = { .msg_iov = &data,
				 .msg_iovlen = 1,
				 .msg_control = &control,
				 .msg_controllen = fd ? sizeof(control) : 0 };

	if (recvmsg(socket, &packet, 0) != sizeof(*message))
		return false;
	message->build_id[sizeof(message->build_id) - 1] = '\0';
	message->link[sizeof(message->link) - 1] = '\0';
	if (fd)
		*fd = -1;
	if (fd && packet.msg_controllen)
		memcpy(fd, control.space + CMSG_LEN(0), sizeof(*fd));
	return true;
}

uint32_t parser_answer_add_text(struct parser_answer *answer, const char *text)
{
	uint32_t index = answer->summary.text_size;
	size_t length = text ? strnlen(text, PARSER_NAME_LIMIT - 1) : 0;

	if (!length)
		return 0;
	memcpy(answer->text + index, text, length);
	answer->text[index + length] = '\0';
	answer->summary.text_size += length + 1;
	return index;
}
