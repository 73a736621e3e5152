// Stands in for gdb.exe. It tells the test its folder, and then carries its streams to the real gdb that the test starts.
#include <stdio.h>
#include <stdlib.h>
#include <winsock2.h>

static SOCKET test;

static DWORD WINAPI carry_input(void *unused) {
    char bytes[4096];
    for (DWORD count; ReadFile(GetStdHandle(STD_INPUT_HANDLE), bytes, sizeof bytes, &count, NULL) && count;) {
        send(test, bytes, (int)count, 0);
    }
    return unused != NULL;
}

int main(void) {
    WSADATA data;
    WSAStartup(MAKEWORD(2, 2), &data);
    struct sockaddr_in address = {AF_INET, htons((u_short)atoi(getenv("MOCK_PORT")))};
    address.sin_addr.s_addr = htonl(INADDR_LOOPBACK);
    test = socket(AF_INET, SOCK_STREAM, 0);
    if (connect(test, (struct sockaddr *)&address, sizeof address)) return 1;

    char bytes[4096];
    DWORD length = GetCurrentDirectoryA(sizeof bytes - 1, bytes);
    bytes[length] = '\n';
    send(test, bytes, (int)length + 1, 0);
    CreateThread(NULL, 0, carry_input, NULL, 0, NULL);
    // In text mode, so that lines end as those of the real gdb.exe do.
    for (int count; (count = recv(test, bytes, sizeof bytes, 0)) > 0; fflush(stdout)) fwrite(bytes, 1, (size_t)count, stdout);
    return 0;
}
